package listing

import (
	"fmt"
	"strings"
	"testing"

	"rocmup/manifest"
)

func spell(sightings []manifest.Sighting) string {
	var words []string
	for _, seen := range sightings {
		words = append(words, fmt.Sprint(seen.Version.Name(), " ", seen.Dir, seen.Families))
	}
	return strings.Join(words, ", ")
}

func TestDirectoriesAreSortedByNumber(t *testing.T) {
	const releases = `<a href="../">../</a> <a href="7.10/">7.10/</a> <a href="7.2.4/">7.2.4/</a>
		<a href='/rocm/apt/7.2/'>7.2</a> <a href="7.0_rc1/">7.0_rc1/</a> <a href="6.4.1.1/"> <a href="latest/">9.9/</a>`
	const nightlies = `<td><a href="20261215-1000/index.html">20261215-1000/</a></td> <a href="20261215-999/index.html">
		<a href="20261215-999/"> <a href="20261399-1/index.html"> <a href="20261101-7-asan/index.html">`
	for page, want := range map[string]string{
		releases:  "7.2.0 7.2[], 7.2.4 7.2.4[], 7.10.0 7.10[]",
		nightlies: "nightly-2026-12-15 20261215-999[], nightly-2026-12-15 20261215-1000[]",
	} {
		if got := spell(directories(page)); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestOnlyPlainTarballsForLinuxCount(t *testing.T) {
	page := `<a href="therock-dist-linux-gfx908-10.3.0.tar.gz">`
	for name := range strings.FieldsSeq(`linux-multiarch-10.3.0 linux-gfx110X-all-10.3.0 linux-gfx110X-all-tests-10.4.0
		linux-gfx1151-tests-10.4.0 linux-multiarch-tests-10.4.0 windows-gfx1151-10.4.0 linux-gfx1151-10.4.0rc1
		linux-gfx900-10.10.0a20261215 linux-gfx900-10.9.0a20261214 linux-gfx900-10.9.0a20261315`) {
		page += fmt.Sprintf(`{"name": "therock-dist-%s.tar.gz", "mtime": 1}`, name)
	}
	const want = "10.3.0 [gfx110X-all gfx908 multiarch], nightly-2026-12-14 [gfx900], nightly-2026-12-15 [gfx900]"
	if got := spell(tarballs(page)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

package manifest

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"rocmup/internal/fault"
	"rocmup/machine/host"
	"rocmup/rocm"
	"rocmup/testkit"
)

func loaded(t *testing.T, site ...string) *Manifest {
	t.Helper()
	m, err := Load(site...)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func matching(t *testing.T, m *Manifest, request string) ([]Release, error) {
	t.Helper()
	spec, err := rocm.ParseSpec(request)
	if err != nil {
		t.Fatal(err)
	}
	return m.Matching(spec)
}

func siteFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "site.toml")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryBuildHasTheDefaultProfile(t *testing.T) {
	m := loaded(t)
	if err := m.validate(); err != nil {
		t.Fatal(err)
	}
	set, err := m.Expand(rocm.Selection{})
	if err != nil {
		t.Fatal(err)
	}
	for _, release := range m.Releases {
		builds := m.Builds(release)
		if len(builds) == 0 {
			t.Errorf("%s has no build", release.Version)
		}
		for _, build := range builds {
			if lacks := m.Contents(build).Lacks(set.Needs); len(lacks) > 0 {
				t.Errorf("%s for %s lacks %v", release.Version, build.Platform, lacks)
			}
		}
	}
}

func TestMatching(t *testing.T) {
	m := loaded(t)
	for request, want := range map[string]string{
		"3.1": "3.1.1", "3.10": "3.10.0", "3.1.0": "3.1.0", "6": "6.4.4", "latest": "10.2.0",
		">=6.2 <6.4": "6.3.4", "5.2": "5.2.3", "5.2.5": "5.2.5", "10.3": "10.3.0", "11": "11.0.0",
	} {
		releases, err := matching(t, m, request)
		if err != nil || releases[0].Version.String() != want {
			t.Errorf("%s: got %v, %v; want %s first", request, releases, err, want)
		}
	}
	for request, want := range map[string]string{
		"3.4": "3.3.0 and 3.5.0", "8": "7.14.1 and 10.0.0", "1.9": "2.0.0 and 2.1.0", "6.4.9": "6.4.4 and 7.0.0",
		">5.2.3 <5.3.0": "rocmup install 5.2.5", ">11": "from 2.0.0 to 10.2.0",
	} {
		if _, err := matching(t, m, request); err == nil || !strings.Contains(fault.Text(err), want) {
			t.Errorf("%s: got %v, want an error with %q", request, err, want)
		}
	}
}

// table reads a file of the reference data, less its comments and header.
func table(t *testing.T, name string) (rows [][]string) {
	t.Helper()
	data, err := os.ReadFile(testkit.Shared(t, name))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(line, "#") {
			rows = append(rows, strings.Split(strings.TrimSpace(line), "\t"))
		}
	}
	return rows[1:]
}

func TestEveryKnownRepositoryIsCovered(t *testing.T) {
	m := loaded(t)
	for _, row := range table(t, "amd/amd-releases.tsv") {
		releases, err := matching(t, m, row[0])
		if err != nil {
			t.Fatal(err)
		}
		release := releases[0]
		// old-packages.md cites a listing of the server that has these two.
		isInferred := row[6] == "inferred" && row[0] != "2.0.0" && row[0] != "2.7.1"
		if release.Inferred != isInferred || strconv.Itoa(release.LLVM) != strings.TrimSuffix(row[5], "?") ||
			slices.Contains(release.Unconfirmed, "llvm") != strings.HasSuffix(row[5], "?") {
			t.Errorf("%+v disagrees with %q", release, row)
		}
		var have []string
		for _, build := range m.Builds(release) {
			for _, url := range build.URLs {
				have = append(have, url)
				for _, suite := range build.Suites {
					have = append(have, url+" "+suite)
				}
			}
		}
		for _, want := range placesOf(row) {
			if !slices.Contains(have, want) {
				t.Errorf("%s: no build at %s", row[0], want)
			}
		}
	}
}

func placesOf(row []string) (places []string) {
	absolute := func(path, base, os string) string {
		if path = strings.ReplaceAll(strings.ReplaceAll(path, "?", ""), "{os}", os); strings.HasPrefix(path, "https:") {
			return path
		}
		return base + path
	}
	if row[1] == "-" {
		return nil
	}
	for suite := range strings.SplitSeq(row[2], ",") {
		places = append(places, absolute(row[1], "https://repo.radeon.com/rocm/apt/", "debian12")+" "+
			strings.TrimSuffix(suite, "?"))
	}
	for path := range strings.SplitSeq(row[3], ",") {
		places = append(places, absolute(path, "https://repo.radeon.com/rocm/", "rhel9"))
	}
	return places
}

func TestEveryKnownTarballIsCovered(t *testing.T) {
	m := loaded(t)
	for _, row := range table(t, "amd/tarballs.tsv") {
		release, family := Release{Version: rocm.MustParseVersion(row[0])}, Family(row[1])
		covered := slices.ContainsFunc(m.Builds(release), func(b Build) bool {
			return slices.Contains(b.Families, family) &&
				slices.Contains(b.URLs, strings.Replace(row[2], row[1], "{family}", 1))
		})
		if got := m.Tarball(release.Version, family).SHA256; !covered || got != strings.Trim(row[3], "-") {
			t.Errorf("%s: covered %t, hash %q", row[2], covered, got)
		}
	}
}

func TestFamilyHolds(t *testing.T) {
	for _, c := range []struct {
		family Family
		target rocm.Target
		want   bool
	}{
		{"gfx110X-all", "gfx1102", true}, {"gfx110X-all", "gfx1150", false}, {"gfx94x", "gfx942", true},
		{"gfx1151", "gfx1151", true}, {"gfx90a", "gfx908", false}, {"multiarch", "gfx1201", true},
	} {
		if got := c.family.Holds(c.target); got != c.want {
			t.Errorf("%s holds %s: got %t", c.family, c.target, got)
		}
	}
}

func TestHostsAreIdentified(t *testing.T) {
	m := loaded(t)
	for osRelease, want := range map[string]string{
		"ID=debian\nVERSION_ID=\"12\"\nVERSION_CODENAME=bookworm":                                     "debian-12",
		"ID=debian\nVERSION_CODENAME=forky":                                                           "debian-14",
		"ID=ubuntu\r\nVERSION_ID=\"22.04\"\r\n":                                                       "ubuntu-22.04",
		"ID=linuxmint\nVERSION_ID=\"22\"\nVERSION_CODENAME=wilma\nUBUNTU_CODENAME=noble":              "ubuntu-24.04",
		"ID=linuxmint\nID_LIKE=debian\nVERSION_ID=6\nVERSION_CODENAME=faye\nDEBIAN_CODENAME=bookworm": "debian-12",
		"ID=pop\nID_LIKE=\"ubuntu debian\"\nVERSION_ID=\"22.04\"":                                     "ubuntu-22.04",
		"ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"\nVERSION_ID=\"9.4\"":                            "rhel-9",
		"ID=ol\nID_LIKE=fedora\nVERSION_ID=10.0":                                                      "rhel-10",
		"ID=nobara\nID_LIKE=fedora\nVERSION_ID=41":                                                    "fedora",
		"ID=\"opensuse-leap\"\nVERSION_ID=\"15.6\"":                                                   "suse-15",
		"ID=opensuse-tumbleweed\nVERSION_ID=20261201":                                                 "suse",
		"ID=void": "",
	} {
		root := t.TempDir()
		if err := os.CopyFS(root, fstest.MapFS{"etc/os-release": {Data: []byte(osRelease)}}); err != nil {
			t.Fatal(err)
		}
		machine, err := host.Open(root)
		if err != nil {
			t.Fatal(err)
		}
		if got := m.Host(machine).Name(); got != want {
			t.Errorf("%q: got %q, want %q", osRelease, got, want)
		}
	}
}

func TestSiteManifestWins(t *testing.T) {
	m := loaded(t, siteFile(t, `
release = [{ version = "6.4.5", llvm = 19 }, { version = "3.1.0", dir = "old", llvm = 10 }]

[[era]]
versions = "6.4"
components = { miopen = [], smi = ["site-smi"] }
`))
	releases, _ := matching(t, m, "6.4")
	build := m.Builds(releases[0])[0]
	if want := "https://repo.radeon.com/rocm/apt/6.4.5"; build.URLs[0] != want {
		t.Errorf("got %s, want %s", build.URLs[0], want)
	}
	contents := m.Contents(build)
	if len(contents.Lacks([]rocm.Component{"miopen"})) != 1 || contents.Components["smi"][0] != "site-smi" {
		t.Errorf("the site's era did not apply: %v", contents.Components)
	}
	if releases, _ = matching(t, m, "3.1.0"); len(releases) != 1 || releases[0].Dir != "old" {
		t.Errorf("the site's release did not replace ours: %v", releases)
	}
}

func TestBadSiteManifests(t *testing.T) {
	for text, want := range map[string]string{
		"format = 2\nnew = 1":                    "format 2",
		"[[fix]]\ndrop = ['x']":                  "lacks its reason",
		"[[fix]]\nreason = 'r'":                  "needs one of add",
		"[[fix]]\nreasons = 'r'":                 "site.toml:2",
		"[[era]]\ncomponents = {comgrr = ['x']}": "the nearest are comgr",
		"[[layout]]\nbin = ['../../bin']":        "not inside the prefix",
		"[profile.dev]\nextends = 'dev'":         "extends itself",
		"[[repository]]\nsource = 'amd'\nplatforms = ['jamy']\nurls = ['https://x.example']": "the nearest are jammy",
	} {
		if _, err := Load(siteFile(t, text)); err == nil || !strings.Contains(fault.Text(err), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}

package e2e

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/testkit"
	"rocmup/testkit/realrocm"
)

// The machine is Debian 12 with only its C and C++ compilers, as apt itself would install that.
func TestResolverAgreesWithApt(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	w := testkit.NewWorld(t, realrocm.Debian12.Host)
	root := path.Join(w.Dir, "root")
	w.Sh(`mkdir -p root/etc/apt/sources.list.d root/usr/share root/var/lib/dpkg
		mkdir -p root/var/lib/apt/lists/partial root/var/cache/apt/archives/partial
		cp -L /etc/os-release root/etc; cp -rL /usr/share/keyrings root/usr/share
		cp -rL /etc/apt/apt.conf.d /etc/apt/trusted.gpg.d root/etc/apt
		grep -rlE '\bbookworm-(updates|security)' /etc/apt/sources.list /etc/apt/sources.list.d 2>/dev/null |
			while read -r file; do cp "$file" "root$file"; done
		: > root/var/lib/dpkg/status`).OK()
	w.Env["APT_CONFIG"] = w.Write("apt.conf",
		fmt.Sprintf(`Dir %q; Dir::Etc::parts "none"; APT::Install-Recommends "false"; Acquire::Languages "none";
		Acquire::Check-Valid-Until "false"; Acquire::Check-Date "false";`, root))
	w.Sh(`(unset APT_CONFIG; apt-config dump | grep -i '^Acquire::.*proxy' || true) >> "$APT_CONFIG"
		apt-get -qq update
		apt-cache show --no-all-versions $(apt-get -s install '?essential' g++ | awk '$1 == "Inst" {print $2}') |
			sed '/^Package:/a Status: install ok installed' > status
		mv status root/var/lib/dpkg/status`).OK()

	aptWants := func(names ...string) (files []string) {
		for line := range strings.Lines(w.Exec("apt-get",
			append([]string{"install", "-qq", "--print-uris"}, names...)...).OK().Stdout) {
			files = append(files, fileOf(t, strings.Trim(strings.Fields(line)[0], "'")))
		}
		return files
	}
	// The manifest's fixes drop these packages, and with them the packages that only they need.
	dropped := aptWants("lib32stdc++6", "libobjc-12-dev")
	for profile, request := range map[string][]string{
		"runtime": {"libamdhip64-5", "rocminfo", "rocm-smi"},
		"dev":     {"hipcc", "rocm-smi", "rocm-cmake"},
		"full": {"hipcc", "rocm-smi", "rocm-cmake", "librocrand-dev", "libhiprand-dev", "librocsparse-dev",
			"libhipsparse-dev", "librocprim-dev", "libomp-15-dev", "librocm-smi-dev"},
	} {
		want := slices.DeleteFunc(aptWants(request...), func(file string) bool { return slices.Contains(dropped, file) })
		var got []string
		for _, p := range w.Plan("5.2", "--from", "distro", "--profile", profile, "--sysroot", root).Packages {
			got = append(got, fileOf(t, p.URL))
		}
		slices.Sort(got)
		slices.Sort(want)
		if diff := cmp.Diff(want, got); diff != "" || len(want) < 30 {
			t.Errorf("profile %s, %d packages (-apt +rocmup):\n%s", profile, len(want), diff)
		}
		t.Logf("profile %s: the same %d files as apt", profile, len(want))
	}
}

// fileOf gives a package's name, version and architecture, as its URL spells them.
func fileOf(t *testing.T, address string) string {
	t.Helper()
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return path.Base(parsed.Path)
}

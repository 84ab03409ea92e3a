package e2e

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/realrocm"
)

const releaseNumber = "9.8.7"

var releaseFiles = testkit.Once("release", func(dir string) error {
	build := exec.Command("go", "run", "./release", "-o", dir, "-version", releaseNumber)
	build.Dir, build.Env = testkit.Checkout(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
})

// Each is unpacked in a directory that stands for /usr, never on the host.
func TestReleaseFilesEachLeadToACompiledKernel(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "dpkg-deb", "rpm", "rpm2archive", "man")
	for packageType, install := range map[string]string{
		"tarball": `mkdir usr; tar -xf $RELEASE/*.tar.gz -C usr --strip-components=1; ` +
			`sh < usr/install.sh -s -- 5.2 --tarball $RELEASE/*.tar.gz; . ./.profile`,
		"deb": `test "$(dpkg-deb -f $RELEASE/*.deb Version)" = $NUMBER; dpkg-deb -x $RELEASE/*.deb .; ` +
			`PATH=$PWD/usr/bin:$PATH; rocmup install 5.2; eval "$(rocmup env)"`,
		"rpm": `test "$(rpm --dbpath $PWD/db -qp --qf %{version} $RELEASE/*.rpm)" = $NUMBER; ` +
			`rpm2archive - < $(echo $RELEASE/*.rpm) | tar -xz; usr/bin/rocmup self setup; . ./.profile; ` +
			`rocmup install 5.2`,
	} {
		t.Run(packageType, func(t *testing.T) {
			t.Parallel()
			w := testkit.NewWorld(t, realrocm.Newcomer)
			w.Env["RELEASE"], w.Env["NUMBER"] = releaseFiles(t), releaseNumber
			w.Sh("cd $RELEASE; sha256sum -c SHA256SUMS").OK().Prints(".tar.gz: OK", ".deb: OK", ".rpm: OK")
			w.Sh(install + "\nrocmup --version; hipcc --offload-arch=gfx906 kernel.hip -o kernel").OK().
				Prints("version " + releaseNumber)
			realrocm.WantKernel(w, "kernel")

			w.Sh(`cd usr/share; ls bash-completion/completions/rocmup zsh/*/_rocmup
				ls fish/vendor_completions.d/rocmup.fish doc/rocmup/LICENSE
				grep -c Masterminds/semver doc/rocmup/THIRD-PARTY
				man -M $PWD/man rocmup-pin`).OK().Prints("rocm-toolchain.toml", "'>=6.2 <7'")
			for _, program := range []string{"rocmup", "rocmup-shim"} {
				path := w.Dir + "/usr/bin/" + program
				file, err := elf.Open(path)
				if err != nil {
					t.Fatal(err)
				}
				defer file.Close()
				if text := w.Read(path); file.Section(".interp") != nil || strings.Contains(text, "goreleaser") ||
					strings.Contains(text, "md2man") {
					t.Errorf("%s is dynamic, or links what only the release build needs", program)
				}
			}

			// The released shim does not link semver, but must still follow a constraint.
			w.Write(".rocm-version", ">=5.2 <6")
			w.Env = map[string]string{"PATH": w.Home + "/shims", "GODEBUG": "inittrace=1"}
			w.Sh("hipconfig --rocmpath").OK().Prints(w.Home + "/toolchains/5.2.3-debian").Says("semver")
			w.Sh("cd /; hipconfig --rocmpath").OK().Says("init os ").Omits("semver")
		})
	}
}

package e2e

import (
	"path/filepath"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

func TestNothingTakesOrAdvisesAReleaseThatCannotDriveTheGPU(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.MirrorAMD(testkit.StoppedServer())
	root := w.Sysroot("ID=debian\nVERSION_ID=12\nVERSION_CODENAME=bookworm", "2.36")
	w.AddGPU(root, "0x7550") // Radeon RX 9070, which Debian 12's ROCm cannot see.
	for _, request := range []string{"", "6.4"} {
		w.Line("install --dry-run --sysroot "+root+" "+request).Exits(1).Omits("5.2.3", "the distro")
	}
	w.Line("install --from distro --dry-run --sysroot "+root).Exits(1).Says("gfx1201", "rocmup install 10.")
}

func TestInstallAndListAgreeOnTheRelease(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, amdrepo.Releases("6.3.4"))
	root := w.Sysroot("ID=debian\nVERSION_ID=12", "2.36")
	w.AddGPU(root, "0x1636") // Renoir, gfx90c
	w.Line("list --available --sysroot " + root).OK().Says("Recommended: ROCm 6.3.4")
	w.Line("install --dry-run --sysroot " + root).OK().Prints("6.3.4")

	// 3.5 is the last to support this card, and cannot create a queue from Linux 6.12 on.
	w.AddGPU(root, "0x67df")
	for kernel, want := range map[string]string{"6.1.0-40-amd64": "3.5.1", "6.12.48-amd64": "6.4.4"} {
		w.Write(filepath.Join(root, "proc/sys/kernel/osrelease"), kernel)
		w.Line("list --available --sysroot " + root).OK().Says("Recommended: ROCm " + want)
	}
}

package e2e

import (
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/amdrepo"
)

func TestTreesUnderOptArePointedOutAndLinked(t *testing.T) {
	t.Parallel()
	testkit.NeedTools(t, "unshare")
	w := testkit.NewWorld(t)
	w.Exec("sh", "-ec",
		`for name in rocm-core hsa-rocr rocminfo comgr rocm-opencl; `+
			`do dpkg-deb -x "$0"/pool/main/?/$name/*.deb root; done`,
		amdrepo.Apt("6.4.4", "jammy").Dir(t)).OK()
	// /opt is read-only, as it is for an ordinary user.
	withOpt := func(script string) testkit.Result {
		return w.Exec("unshare", "--map-root-user", "--mount", "sh", "-ec", "mount --bind -o ro root/opt /opt; "+script)
	}
	withOpt("rocmup list 2>&1").OK().Prints("rocmup link", "/opt/rocm-6.4.4")
	withOpt("rocmup link system-wide /opt/rocm-6.4.4; rocmup use 6.4; rocminfo; clinfo").
		OK().Prints("runtime 6.4.4 at ", "stand-in device of ROCm 6.4.4")
	withOpt("rocmup list 2>&1").OK().Prints("system-wide", "6.4.4").Omits("rocmup link")
	withOpt("rocmup uninstall system-wide; rocmup gc; /opt/rocm-6.4.4/bin/rocminfo").OK().Prints("rocminfo 6.4.4")
}

func TestROCmThatPipInstalledIsLinked(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	const site = "venv/lib/python3.12/site-packages/"
	w.Write("venv/pyvenv.cfg", "version = 3.12.3\n")
	w.Write("venv/bin/rocminfo", "#!/bin/sh\necho a launcher\n")
	w.Write(site+"rocm_sdk_core-7.14.1.dist-info/METADATA", "")
	for _, tree := range []string{"_rocm_sdk_core", "_rocm_sdk_devel"} {
		w.Write(site+tree+"/lib/libamdhip64.so.7", "")
		w.Write(site+tree+"/bin/rocminfo", "#!/bin/sh\necho $ROCM_PATH\n")
		linked := w.Line("link pip venv").OK().Says(site + tree)
		if strings.Contains(linked.Stderr, "rocm-sdk init") != (tree == "_rocm_sdk_core") {
			t.Errorf("the warning is for the runtime alone:\n%s", linked)
		}
		w.Sh(`cd "$(rocminfo)"; pwd -P; rocmup list`).OK().Prints(site+tree+"\n", "7.14.1")
	}
}

func TestLinkRefusesWhatIsNoROCm(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t)
	w.Write("notes/readme", "")
	for _, dir := range []string{"absent", "notes", "notes/readme"} {
		w.Rocmup("link", "mine", dir).Exits(1).Says(dir)
	}
	w.WantNothingInstalled()
}

package e2e

import "testing"

func TestPinWritesAFileThatShimsFollow(t *testing.T) {
	t.Parallel()
	w := scriptedWorld(t)
	w.Write("rocm-toolchain.toml", "\ufeff# The team's choice.\nversion = 2.10  # see the wiki\ncomponents = [\"rocblas\"]\n")
	w.Sh("hipcc").OK().Prints(saidBy(w, "2.10.0"))
	w.Rocmup("pin", "rocm-3.1", "--profile", "runtime", "--gpu", "gfx906,gfx90a").OK().Omits("not installed")
	w.Sh("hipcc").OK().Prints(saidBy(w, "3.1.0"))
	want := "# The team's choice.\nversion = \"3.1\"  # see the wiki\ncomponents = [\"rocblas\"]\nprofile = \"runtime\"\ngpus = [\"gfx906\", \"gfx90a\"]\n"
	if got := textOf(w, "rocm-toolchain.toml"); got != want {
		t.Errorf("got\n%s", got)
	}
	w.Rocmup("pin", ">=6.2 <7").OK().Says("not installed", "rocmup sync")
}

func TestPinRefusesWhatCouldNeverBeInstalled(t *testing.T) {
	t.Parallel()
	w := scriptedWorld(t)
	w.Rocmup("pin", "5.9").Exits(1).Says("the nearest are")
	w.Rocmup("pin", "nonesuch").Exits(1).Says("not installed")
	w.Rocmup("pin", "../rocm").Exits(1).Says("is a path")
	w.Rocmup("pin", "6.2", "--with", "rocbals").Exits(1).Says("rocblas")
	w.Rocmup("pin", "6.2", "--profile", "runtim").Exits(1).Says("runtime")
	w.Sh("test ! -e rocm-toolchain.toml").OK()
}

func TestPinWithAWrongKeyStopsShimsWithItsLine(t *testing.T) {
	t.Parallel()
	w := scriptedWorld(t)
	path := w.Write("rocm-toolchain.toml", "version = 3.1\r\n\r\ngpu = 'gfx906'\r\n")
	w.Sh("hipcc").Exits(1).Says(path + `:3: unknown key "gpu"; did you mean "gpus"?`).Omits("hipcc of")
}

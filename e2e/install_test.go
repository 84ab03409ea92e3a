package e2e

import "testing"

func TestInstallMakesTheFirstToolchainTheDefault(t *testing.T) {
	t.Parallel()
	w := worldWith(t, "6.2.4", "6.4.4")
	w.Rocmup("install", "6.2").OK().Says("to download", "Installed 6.2.4 (dev)", "It is the default")
	w.Rocmup("install", "6").OK().Says("Installed 6.4.4", "rocmup use 6.4.4")
	w.Sh("hipcc").OK().Prints("hipcc 6.2.4")
	w.Rocmup("install", "6.2").OK().Says("already installed")
}

func TestRealROCmRunsThroughShims(t *testing.T) {
	t.Parallel()
	w := worldWithRealROCm(t)
	w.Sh("hipconfig --version").OK().Prints("5.2.")
	w.Rocmup("install", "5.2").OK().Says("already installed")
}

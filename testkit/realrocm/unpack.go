package realrocm

import "rocmup/testkit"

// Unpack unpacks packages of the world's Debian release into a directory, without their dependencies. It uses an apt of
// its own, which needs no root.
func Unpack(w *testkit.World, dir string, packages ...string) {
	w.T.Helper()
	w.Exec("sh", append([]string{"-ec", `mkdir -p "$0" "$0.apt/partial"; cd "$0.apt"
		apt() { apt-get -qq -o Dir::State::Lists="$PWD" -o Dir::Cache="$PWD" -o Acquire::Languages=none "$@"; }
		apt update
		apt download "$@"
		for file in *.deb; do dpkg-deb -x "$file" "../$0"; done`, dir}, packages...)...).OK()
}

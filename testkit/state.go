package testkit

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Toolchain is an entry of `rocmup list --json`.
type Toolchain struct {
	Name, Version, Source, Prefix string
	Default                       bool
}

// Toolchains returns what `rocmup list` shows.
func (w *World) Toolchains() []Toolchain {
	w.T.Helper()
	var listing struct{ Toolchains []Toolchain }
	w.Line("list --json").OK().Decode(&listing)
	return listing.Toolchains
}

// Installed returns the toolchains' names, with a star before the default: "6.2.4 *6.4.4".
func (w *World) Installed() string {
	w.T.Helper()
	var names []string
	for _, t := range w.Toolchains() {
		if t.Default {
			t.Name = "*" + t.Name
		}
		names = append(names, t.Name)
	}
	return strings.Join(names, " ")
}

// WantInstalled checks the result of Installed.
func (w *World) WantInstalled(want string) {
	w.T.Helper()
	if got := w.Installed(); got != want {
		w.T.Fatalf("installed: got %q, want %q", got, want)
	}
}

// WantNothingInstalled checks that there is no toolchain, and no files of one.
func (w *World) WantNothingInstalled() {
	w.T.Helper()
	w.Line("list --json").OK().Prints(`"toolchains": []`)
	if left := w.Trees(); len(left) > 0 {
		w.T.Fatalf("the failed install left %v", left)
	}
}

// WantRuns checks that the rocminfo on PATH belongs to the release.
func (w *World) WantRuns(release string) {
	w.T.Helper()
	w.Sh("rocminfo").OK().Prints(release)
}

// Trees lists the home's unpacked trees, including those that are being staged.
func (w *World) Trees() []string {
	trees, _ := filepath.Glob(w.InHome("trees", "*"))
	return slices.DeleteFunc(trees, func(tree string) bool {
		_, err := os.Readlink(tree)
		return err == nil // gc has left a forwarding link.
	})
}

// WantNoDebris checks that the home holds no temporary files of a change.
func (w *World) WantNoDebris(when string) {
	w.T.Helper()
	for _, pattern := range []string{"state.next", ".stage-*", "*/.stage-*", "*lock.*"} {
		if debris, _ := filepath.Glob(w.InHome(pattern)); len(debris) > 0 {
			w.T.Fatalf("%s, there is still %v", when, debris)
		}
	}
}

// WantLinearHistory checks the number of changes, and that each built on the one before it.
func (w *World) WantLinearHistory(changes int) {
	w.T.Helper()
	var history struct {
		Generations []struct {
			Generation, Parent int
			Description        string
		}
	}
	w.Line("history --json").OK().Decode(&history)
	if len(history.Generations) != changes+1 {
		w.T.Fatalf("want %d changes, got %+v", changes, history.Generations)
	}
	for i, generation := range history.Generations[1:] {
		if generation.Generation != i+1 || generation.Parent != i {
			w.T.Fatalf("the history forks: %+v", history.Generations)
		}
	}
}

package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	rochome "rocmup/home"
	"rocmup/rocm"
	"rocmup/store"
	"rocmup/store/tree"
)

const (
	manyToolchains = 20
	manyChanges    = 1000
	// manyCommands is about what AMD's `ml` profile has.
	manyCommands = 65
)

// crowdedHome has toolchains with the real one's layout, but no file except a hipcc that is `true`. It is made through
// the store, which takes seconds where the command would take minutes.
func (l *lab) crowdedHome(name string, toolchains, changes int) (home, error) {
	r, err := l.real()
	if err != nil {
		return home{}, err
	}
	state, err := rochome.Home{Dir: r.home.dir}.Load()
	h, freshErr := l.freshHome(name, "")
	if err := errors.Join(err, freshErr); err != nil {
		return h, err
	}
	model := state.Toolchains[0]
	model.Layout.Commands, model.Layout.OpenCL = maps.Clone(model.Layout.Commands), "lib/libamdocl64.so"
	for i := len(model.Layout.Commands); i < manyCommands; i++ {
		model.Layout.Commands[fmt.Sprint("roc-tool-", i)] = fmt.Sprint("bin/roc-tool-", i)
	}
	s := store.Open(rochome.Home{Dir: h.dir}, store.Options{Shim: l.path("bin/rocmup-shim")})
	for i := range changes {
		model.Name = fmt.Sprintf("6.%d.0", i%toolchains)
		model.Version = rocm.MustParseVersion(model.Name)
		if err := l.installOrUse(s, model); err != nil {
			return h, err
		}
	}
	return h, nil
}

func (l *lab) installOrUse(s *store.Store, t rocm.Toolchain) error {
	_, err := s.Change(l.ctx, "use "+t.Name, func(change *store.Change) (err error) {
		if !change.State().Has(t.Name) {
			var dir string
			if t.Tree, dir, err = change.Stage(t.Name); err != nil {
				return err
			}
			err = fillTree(dir)
			change.Put(t)
		}
		change.SetDefault(t.Name)
		return err
	})
	return err
}

func fillTree(dir string) error {
	program, readErr := os.ReadFile("/bin/true")
	builder, err := tree.NewBuilder(dir)
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	return errors.Join(builder.WriteFile("bin/hipcc", program, 0o755), builder.Finish())
}

func benchHistory(l *lab) ([]row, error) {
	crowded, err := l.crowdedHome("crowded", manyToolchains, manyChanges)
	if err != nil {
		return nil, err
	}
	commands := [][]string{{"history"}, {"uninstall", "6.19.0"}, {"gc", "--force"}}
	times, peaks := make([][]elapsed, len(commands)), []size{}
	for range l.runs {
		h, err := l.freshHome("scratch", "")
		if err == nil {
			_, err = timed(l.command("cp", "-a", crowded.dir+"/.", h.dir), l.command("sync"))
		}
		for i := 0; i < len(commands) && err == nil; i++ {
			var c cost
			c, err = measure(h.rocmup(commands[i]...))
			times[i], peaks = append(times[i], c.took), append(peaks, c.memory)
		}
		if err != nil {
			return nil, err
		}
	}
	with := fmt.Sprintf(" with %d toolchains and %d changes", manyToolchains, manyChanges)
	var rows []row
	for i, command := range commands {
		rows = append(rows, bounded("`"+command[0]+"`"+with, median(times[i]), elapsed(500*time.Millisecond)))
	}
	disk, err := l.diskUsage(filepath.Join(crowded.dir, "generations"))
	return append(rows, bounded("their peak memory", slices.Max(peaks), 60e6),
		bounded("that history on the disk", disk, 60e6)), err
}

func benchCrowdedShim(l *lab) ([]row, error) {
	few, fewErr := l.crowdedHome("few", 2, 2)
	many, manyErr := l.crowdedHome("many", manyToolchains, manyToolchains)
	if err := errors.Join(fewErr, manyErr); err != nil {
		return nil, err
	}
	run := func(h home, path string) trial {
		return func() (elapsed, error) { return timed(h.command(filepath.Join(h.dir, path))) }
	}
	took, err := alternate(l.runs*shimRepeats, run(few, "shims/hipcc"), run(many, "shims/hipcc"))
	if err != nil {
		return nil, err
	}
	return []row{ratio(fmt.Sprintf("a shim with %d toolchains", manyToolchains), took[1], "one with 2", took[0], 1.1)}, nil
}

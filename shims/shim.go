package shims

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"rocmup/home"
	"rocmup/internal/environ"
	"rocmup/internal/fault"
	"rocmup/rocm"
)

const (
	depthVariable = "ROCMUP_SHIM_DEPTH"
	// maxDepth is far above any real nesting. A loop of execs keeps one process
	// id, so without a limit it would look like a hang.
	maxDepth = 20
	// maxLinks is the kernel's own limit on a chain of links.
	maxLinks = 40
)

// Exec replaces this process, which was started through a shim, with the
// command of that name under the toolchain that applies here.
func Exec(argv, entries []string) error {
	name := filepath.Base(argv[0])
	if name == shimProgram {
		return fault.Errorf("%s is the program behind the links in $ROCMUP_HOME/shims, and does nothing under its own name",
			shimProgram).Next("run: rocmup --help")
	}
	v := environ.Parse(entries)
	depth, _ := strconv.Atoi(v[depthVariable]) // Unset is none.
	if depth >= maxDepth {
		return fault.Errorf("cannot run %q: it has come back to a shim %d times, so something on PATH calls it in a loop",
			name, depth).
			Next("run: rocmup which %s", name)
	}
	if v["ROCMUP_HOME"] == "" {
		v["ROCMUP_HOME"] = homeOfShim(argv[0], v.List("PATH"))
	}
	h, err := home.Locate(v.Get)
	if err != nil {
		return err
	}
	in := Installed{Home: h}
	if in.State, err = h.LoadFor(home.Outline); err != nil {
		return err
	}
	dir, _ := os.Getwd() // A deleted directory has no pin.
	configured, err := in.configuredToolchain(dir, argv[0])
	if err != nil {
		return err
	}
	if configured != "" {
		v[toolchainVariable] = configured
	}
	entries = append(entries, depthVariable+"="+strconv.Itoa(max(depth, 0)+1))
	argv = append([]string{name}, argv[1:]...)
	choice, err := in.Select(dir, v.Get)
	if err != nil {
		// This program reads no constraint such as '>=6.2 <7'. rocmup does, and else gives the same error.
		rocmup := lookPath("rocmup", slices.Concat([]string{h.Bin()}, v.List("PATH"), filepath.SplitList(systemPath)))
		if rocmup == "" {
			return fault.Wrap(err).Next("for a constraint such as '>=6.2 <7', a shim needs rocmup on PATH")
		}
		entries = append(entries, "ROCMUP_HOME="+h.Dir)
		return Command{Path: rocmup, Args: append([]string{rocmup, "run", "--"}, argv...), Env: environ.Parse(entries).Entries()}.Exec()
	}
	argv = Redirect(argv, v, choice.Toolchain)
	command, err := in.Command(entries, choice.Toolchain, argv)
	if err != nil {
		// The error names the toolchains that have the command, which takes the details of all.
		in.State, _ = h.Load()
		if command, err = in.Command(entries, choice.Toolchain, argv); err != nil {
			return err
		}
	}
	if IsOfAnotherROCm(name, command.Path, choice.Toolchain) {
		// It runs as it would without rocmup, since the toolchain's variables would mix the two.
		command.Env = in.Environ(entries, rocm.Toolchain{Name: rocm.System})
	}
	return command.Exec()
}

// homeOfShim finds the home from the way that the shim was reached, so that it
// needs no variable. It keeps the home's path as the user spells it.
func homeOfShim(invoked string, path []string) string {
	if !strings.Contains(invoked, "/") {
		for _, dir := range path {
			if isShim(filepath.Join(dir, invoked)) {
				invoked = filepath.Join(dir, invoked)
				break
			}
		}
	}
	invoked, _ = filepath.Abs(invoked) // On failure the executable's path is left.
	for range maxLinks {
		if dir := filepath.Dir(filepath.Dir(invoked)); isHome(dir) {
			return dir
		}
		target, err := os.Readlink(invoked)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(invoked), target)
		}
		invoked = target
	}
	if self, err := os.Executable(); err == nil && isHome(filepath.Dir(filepath.Dir(self))) {
		return filepath.Dir(filepath.Dir(self))
	}
	return ""
}

func isHome(dir string) bool {
	_, err := os.Stat(home.Home{Dir: dir}.StateFile())
	return err == nil
}

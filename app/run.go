package app

import (
	"cmp"
	"context"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/internal/environ"
	"rocmup/internal/fault"
	"rocmup/machine/host"
	"rocmup/machine/loader"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/shims"
	"rocmup/shims/optrocm"
)

// CommandUnder prepares argv to run under a toolchain, on the session's streams. It warns if the program would take
// another toolchain's libraries.
func (s *Session) CommandUnder(ctx context.Context, t rocm.Toolchain, argv []string) (*exec.Cmd, error) {
	found, err := s.findCommand(t, argv)
	if err != nil {
		return nil, err
	}
	if _, err := s.checkLibraries(t, found); err != nil {
		s.Say("warning: %v", err)
	}
	command := exec.CommandContext(ctx, found.Path, found.Args[1:]...)
	command.Env = found.Env
	command.Stdin, command.Stdout, command.Stderr = s.Stdin, s.Stdout, s.Stderr
	return command, nil
}

// RunOptions shape Run.
type RunOptions struct {
	// Named says that the user asked for this very toolchain, so a program may not run on the one that built it.
	Named bool
	// OptROCm runs the command in a child that sees the toolchain at /opt/rocm.
	OptROCm bool
}

// Run replaces this process with argv under a toolchain. With OptROCm it returns the command's status.
func (s *Session) Run(t rocm.Toolchain, argv []string, options RunOptions) (status int, err error) {
	// A signal that was ignored when rocmup started, as under nohup, stays so for the command.
	signal.Reset()
	if options.OptROCm && t.Name != rocm.System {
		if !optrocm.IsInside(s.Getenv) {
			if status, err = optrocm.Restart(s.Environ); err != nil {
				return 0, fault.Wrap(err).Next("without --opt-rocm, the command finds ROCm through ROCM_PATH")
			}
			return status, nil
		}
		if s.Environ, err = optrocm.Mount(t.Prefix, s.Environ); err != nil {
			return 0, err
		}
	}
	if err := s.checkHasCommand(t, argv[0]); err != nil {
		return 0, &shims.StartError{Status: shims.StatusNotFound, Cause: err}
	}
	found, err := s.findCommand(t, argv)
	if err != nil {
		return 0, err
	}
	if mixes, err := s.checkLibraries(t, found); mixes || err != nil && options.Named && t.Name != rocm.System {
		return 0, &shims.StartError{Status: shims.StatusCannotRun, Cause: err}
	} else if err != nil {
		s.Say("warning: %v", err)
	}
	return 0, found.Exec()
}

func (s *Session) findCommand(t rocm.Toolchain, argv []string) (shims.Command, error) {
	in, err := s.Installed()
	if err != nil {
		return shims.Command{}, err
	}
	return in.Command(s.Environ, t, argv)
}

// checkHasCommand refuses one of ROCm's commands that t lacks. The next on PATH would be another ROCm's.
func (s *Session) checkHasCommand(t rocm.Toolchain, name string) error {
	if _, has := t.Layout.Commands[name]; has || t.Name == rocm.System ||
		!slices.ContainsFunc([]string{"roc", "hip", "amd"}, func(start string) bool { return strings.HasPrefix(name, start) }) {
		return nil
	}
	// These come with hipcc.
	command := name
	if name == "hipconfig" || strings.HasPrefix(name, "amdclang") && t.LLVMProgram("clang") == "" {
		command = "hipcc"
	}
	for _, part := range s.hardware().Parts {
		if slices.Contains(part.Commands, command) {
			return fault.Errorf("cannot run %q: ROCm %s does not have it", name, t.Name).Then(adding(t, part.Component)...)
		}
	}
	return nil
}

// checkLibraries says why a program would take one of ROCm's libraries from another toolchain than t, through the
// RUNPATH that it got there. It mixes if it also takes one from t.
func (s *Session) checkLibraries(t rocm.Toolchain, command shims.Command) (mixes bool, _ error) {
	h, err := s.Home()
	if err != nil {
		return false, err
	}
	machine := host.Local()
	program, _ := filepath.Abs(command.Path) // On failure there is no such file.
	otherOwner := func(path string) string {
		rest, inHome := strings.CutPrefix(path, h.Prefix("")+"/")
		name, inPrefix, _ := strings.Cut(rest, "/")
		if !inHome || name == t.Name || strings.HasPrefix(inPrefix, rocm.HostDir+"/") {
			return ""
		}
		return name
	}
	object, err := machine.Object(program)
	if err != nil || !slices.ContainsFunc(slices.Concat(object.RPath, object.RunPath), func(dir string) bool {
		return otherOwner(dir) != ""
	}) {
		return false, nil //nolint:nilerr // A script has no libraries.
	}
	var libraryPath []loader.File
	for _, dir := range environ.Parse(command.Env).List("LD_LIBRARY_PATH") {
		libraryPath = append(libraryPath, loader.File{Machine: machine, Path: dir})
	}
	process := loader.New(machine, libraryPath)
	process.Load(loader.File{Machine: machine, Path: program})
	at := slices.IndexFunc(process.Objects, func(o *loader.Object) bool { return o.Parent != nil && otherOwner(o.Path) != "" })
	if at < 0 {
		return false, nil
	}
	library, builder := process.Objects[at].Name, otherOwner(process.Objects[at].Path)
	mixes = t.Prefix != "" && slices.ContainsFunc(process.Objects, func(o *loader.Object) bool {
		inPrefix, inTree := strings.CutPrefix(o.RealPath, machine.RealPath(t.Prefix)+"/")
		return inTree && !strings.HasPrefix(inPrefix, rocm.HostDir+"/")
	})
	has := func(pattern string) bool {
		return slices.ContainsFunc(t.Layout.Libraries, func(dir string) bool {
			return len(machine.Find(t.Path(dir), pattern)) > 0
		})
	}
	failure := fault.Errorf("%s has no %s, so %s would take that of %s, which built it", t.Name, library, command.Path, builder)
	if has(library) {
		failure = fault.Errorf("%s is bound to the %s of %s, which built it", command.Path, library, builder)
	}
	stem, _, _ := strings.Cut(library, ".so")
	if part, known := s.hardware().PartOf(library); !has(stem+".so*") && t.Name != rocm.System {
		if !known {
			part.Component = rocm.Component(strings.ToLower(strings.TrimPrefix(stem, "lib")))
		}
		failure = failure.Then(adding(t, part.Component)...)
	} else {
		failure = failure.Next("to try %s, build the program with it", t.Name)
	}
	return mixes, failure.Next("to run it as it was built, run: rocmup run %s -- %s", builder, command.Path)
}

// hardware is empty if the manifest cannot be read, which must not keep a command from running.
func (s *Session) hardware() manifest.Hardware {
	_, known, _ := s.Settings()
	return cmp.Or(known, &manifest.Manifest{}).Hardware
}

// adding is the step that gives a toolchain a component. A linked directory has none.
func adding(t rocm.Toolchain, component rocm.Component) []string {
	if t.Source == rocm.Linked {
		return nil
	}
	return []string{"run: rocmup install " + t.Name + " --with " + string(component)}
}

package app

import (
	"cmp"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"rocmup/internal/environ"
	"rocmup/internal/fault"
	"rocmup/manifest"
	"rocmup/rocm"
	"rocmup/shims"
	"rocmup/shims/optrocm"
)

// RunOptions shape Run.
type RunOptions struct {
	// Named says that the user asked for this very toolchain, so a program may not run on the one that built it.
	Named bool
	// OptROCm runs the command in a child that sees the toolchain at /opt/rocm.
	OptROCm bool
}

// RunSelected is Run under the toolchain that applies where the command builds.
func (s *Session) RunSelected(argv []string, options RunOptions) (status int, err error) {
	in, err := s.Installed()
	if err != nil {
		return 0, err
	}
	choice, err := in.Select(shims.ProjectOf(argv, s.Dir), s.Getenv)
	if err != nil {
		return 0, err
	}
	return s.Run(choice.Toolchain, shims.Redirect(argv, environ.Parse(s.Environ), choice.Toolchain), options)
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
	found, err := s.FindCommand(t, argv)
	if refusal := s.checkHasCommand(t, argv[0], found.Path); refusal != nil {
		return 0, &shims.StartError{Status: shims.StatusNotFound, Cause: refusal}
	}
	if err != nil {
		return 0, err
	}
	if mixes, err := s.bindLibraries(t, &found); mixes || err != nil && options.Named && t.Name != rocm.System {
		return 0, &shims.StartError{Status: shims.StatusCannotRun, Cause: err}
	} else if err != nil {
		s.Say("warning: %v", err)
	}
	return 0, found.Exec()
}

// FindCommand prepares argv to run under a toolchain.
func (s *Session) FindCommand(t rocm.Toolchain, argv []string) (shims.Command, error) {
	in, err := s.Installed()
	if err != nil {
		return shims.Command{}, err
	}
	return in.Command(s.Environ, t, argv)
}

// checkHasCommand refuses one of ROCm's commands that t lacks. What PATH has in its place, if anything, is another ROCm's.
func (s *Session) checkHasCommand(t rocm.Toolchain, name, onPath string) error {
	if !shims.IsOfAnotherROCm(name, onPath, t) {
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
	real, _ := filepath.EvalSymlinks(onPath) // What is not there is no ROCm's.
	if strings.HasPrefix(real, "/opt/rocm/") || strings.HasPrefix(real, "/opt/rocm-") {
		return fault.Errorf("cannot run %q: ROCm %s does not have it, and %s is another ROCm's", name, t.Name, onPath).
			Next("for the components that it can have, run: rocmup info %s", t.Name).Next("to run that one, give its path")
	}
	return nil
}

// TellOfStaleBuilds names the project's CMake build directories that do not follow its pin.
func (s *Session) TellOfStaleBuilds() {
	in, _ := s.Installed() // The command has just used the home and the pin.
	choice, _ := in.Select(s.Dir, func(string) string { return "" })
	for _, build := range in.StaleBuilds(s.Dir, choice.Toolchain) {
		s.Say("warning: %s.\n\trun: %s", build.Summary(), build.Mend)
	}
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

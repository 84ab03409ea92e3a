// Package shims decides which toolchain applies in a directory, and gives its
// environment to a command, a shell or a module system. It takes no lock and
// writes nothing in the home.
package shims

import (
	"strings"

	"rocmup/home"
	"rocmup/home/project"
	"rocmup/internal/fault"
	"rocmup/rocm"
)

// toolchainVariable outranks pins and the default.
const toolchainVariable = "ROCMUP_TOOLCHAIN"

// Installed is a home with the toolchains in it. The zero value has none, and
// can still apply a toolchain from elsewhere.
type Installed struct {
	Home  home.Home
	State home.State
}

// Choice is the toolchain that applies. For none, its name is rocm.System.
type Choice struct {
	Toolchain rocm.Toolchain
	// Reason names the variable, the file or the default that decided.
	Reason string
}

// Select returns the toolchain that applies in dir: that of ROCMUP_TOOLCHAIN, else of the nearest pin, else the
// default. One that is asked for and absent is an error that wraps home.ErrNotInstalled.
func (in Installed) Select(dir string, getenv func(string) string) (Choice, error) {
	here, pinned, err := project.Load(dir)
	var choice Choice
	if pinned && err == nil {
		if choice.Reason = "pinned by " + here.Path; here.IsLocked() {
			choice.Reason += " and its lock file"
		}
		choice.Toolchain, err = here.Toolchain(in.Home, in.State)
	}
	if request := strings.TrimSpace(getenv(toolchainVariable)); request != "" {
		t, err := in.Find(request)
		if err != nil {
			return Choice{}, fault.Errorf("%s is set, and %w", toolchainVariable, err).
				Next("or: unset %s", toolchainVariable)
		}
		// A shim sets the variable for its children, which must keep the project's build targets.
		if t.Name == choice.Toolchain.Name {
			t = choice.Toolchain
		}
		return Choice{t, "set by " + toolchainVariable}, nil
	}
	if err != nil {
		return Choice{}, err
	}
	if pinned {
		return choice, nil
	}
	if err := in.State.CheckDefault(); err != nil {
		return Choice{}, err
	}
	t, err := in.Find(in.State.Default)
	if t.Name == in.State.UserDefault {
		return Choice{t, "your own default"}, err
	}
	return Choice{t, "default"}, err
}

// Find returns the toolchain that a name or a version selects, or none for "system".
func (in Installed) Find(request string) (rocm.Toolchain, error) {
	if request == rocm.System || request == "" {
		return rocm.Toolchain{Name: rocm.System}, nil
	}
	t, err := in.State.Find(request)
	if err != nil {
		return t, err
	}
	return in.State.Details(t)
}

package wheels

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"rocmup/internal/fault"
	"rocmup/machine/host"
	"rocmup/machine/python"
	"rocmup/rocm"
)

// defaultEnvironment is the directory in which uv and editors look for a project's environment.
const defaultEnvironment = ".venv"

// Destination is the environment to install into, and the tool that does it.
type Destination struct {
	Dir string
	// Python is zero if there is no environment yet, and no Python to make it with.
	Python rocm.Version
	// IsNew says that the environment has to be made, with the interpreter in base.
	IsNew bool
	base  string
	// uv is the path of the user's uv. Without one, the environment's pip is used.
	uv string
}

// Locate finds the named environment, else the active one, else .venv in the working directory.
func Locate(ctx context.Context, named string, getenv func(string) string) (d Destination, err error) {
	active := python.Active(getenv)
	// conda activates its base environment in every shell, which says nothing of what the user wants.
	if env, found := python.Open(host.Local(), active); found && env.Kind == python.System && getenv("VIRTUAL_ENV") == "" {
		active = ""
	}
	switch {
	case named != "":
		d.Dir = named
	case active != "" && !host.Local().IsDir(active):
		return d, fault.Errorf("the active environment, %s, is gone", active).
			Next("deactivate it, or name another with --env DIR")
	case active != "":
		d.Dir = active
	default:
		d.Dir = defaultEnvironment
	}
	if d.Dir, err = filepath.Abs(d.Dir); err != nil {
		return d, err
	}
	d.uv, _ = exec.LookPath("uv") // Most machines have none.
	env, found := python.Open(host.Local(), d.Dir)
	entries, err := os.ReadDir(d.Dir)
	switch {
	case found && env.Kind == python.System:
		return d, fault.Errorf("%s belongs to the system's or conda's own Python, which rocmup leaves alone", d.Dir).
			Next("name a virtual environment, or a new directory, with --env DIR")
	case found && !host.Local().Exists(host.Local().RealPath(env.Interpreter())):
		return d, fault.Errorf("the environment in %s has no working bin/python", env.Dir).
			Next("install Python into it, or remove it and run this again to have a new one made")
	case found:
		d.Dir, d.Python = env.Dir, env.Version
		return d, nil
	case len(entries) > 0 || err != nil && !errors.Is(err, os.ErrNotExist):
		return d, fault.Errorf("%s is neither a Python environment nor an empty directory", d.Dir).
			Next("name another with --env DIR")
	}
	d.IsNew = true
	if d.base, _ = exec.LookPath("python3"); d.base == "" && d.uv != "" {
		d.base = firstLine(exec.CommandContext(ctx, d.uv, "python", "find", "--system", "--no-project"))
	}
	if d.base != "" {
		// It is asked, because it may be a script of pyenv or the like.
		d.Python = python.ParseVersion(firstLine(exec.CommandContext(ctx, d.base, "--version")))
	}
	return d, nil
}

// firstLine is the first line of a command's output, or nothing if it fails.
func firstLine(command *exec.Cmd) string {
	output, err := command.Output()
	if err != nil {
		return ""
	}
	line, _, _ := strings.Cut(string(output), "\n")
	return line
}

// Tool is uv or pip.
func (d Destination) Tool() string {
	if d.uv != "" {
		return "uv"
	}
	return "pip"
}

// read gives the environment as it is now.
func (d Destination) read() python.Environment {
	env, _ := python.Open(host.Local(), d.Dir) // One that is not made yet has no packages.
	return env
}

// SharedRelease is the release of the ROCm wheels that the environment's other framework runs on. Both have to use it.
func (d Destination) SharedRelease(framework python.Framework) (release rocm.Version, other python.Framework) {
	env := d.read()
	packages := env.Packages()
	if torch, _ := env.Torch(); framework != python.PyTorch && (torch.Build == python.Split || torch.Build == python.SDK) {
		return packages.SDK(), python.PyTorch
	}
	if framework != python.JAX && len(packages.Matching("jax-rocm*")) > 0 {
		return packages.SDK(), python.JAX
	}
	return rocm.Version{}, ""
}

// prepare makes the environment, and its pip if that is the tool.
func (in Installation) prepare(ctx context.Context) error {
	if in.IsNew {
		if in.Python.IsZero() {
			return fault.Errorf("there is no working python3 to make an environment with").
				Next("install Python, or name an environment with --env DIR")
		}
		// pip is added in a step of its own, which a later run can repeat.
		argv := []string{in.base, "-m", "venv", "--without-pip", in.Dir}
		if in.uv != "" {
			argv = []string{in.uv, "venv", "--quiet", "--no-project", "--python", in.base, in.Dir}
		}
		if err := in.run(context.WithoutCancel(ctx), argv); err != nil {
			return fmt.Errorf("cannot make an environment in %s: %w", in.Dir, err)
		}
	}
	env := in.read()
	pip, found := env.Packages().Named("pip")
	if in.uv != "" || found && in.Machine.Exists(filepath.Join(pip.Info, "RECORD")) {
		return nil
	}
	if found && strings.HasPrefix(pip.Info, in.Dir+"/") {
		_ = os.RemoveAll(pip.Info) // If it stays, pip says what is wrong.
	} else if found {
		return nil
	}
	if err := in.run(ctx, []string{env.Interpreter(), "-m", "ensurepip", "--default-pip"}); err != nil {
		return fault.Errorf("the environment in %s has no pip, and cannot get one: %w", in.Dir, err).
			Next("install uv, or your distro's package for Python's venv module (python3-venv), and run the same command again")
	}
	return nil
}

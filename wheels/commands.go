package wheels

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"rocmup/internal/fetch"
	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/internal/tomlfile"
)

// pipCommand is `uv pip VERB` or `pip VERB` for the environment.
func (d Destination) pipCommand(verb string) []string {
	interpreter := filepath.Join(d.Dir, "bin", "python")
	if d.uv != "" {
		return []string{d.uv, "pip", verb, "--python", interpreter}
	}
	return []string{interpreter, "-m", "pip", verb}
}

// installCommand leaves out the index if it is hidden, so that its password can go in a variable.
func (d Destination) installCommand(step Step, hideIndex bool) []string {
	argv := d.pipCommand("install")
	switch {
	case step.Index == "" || hideIndex:
	case d.uv != "":
		// Without --index, any other index in the user's settings would be asked first.
		argv = append(argv, "--index", step.Index, "--default-index", step.Index)
	default:
		argv = append(argv, "--index-url", step.Index)
	}
	// pip passes over a mirror without TLS, unless it is told that this is meant.
	if address, err := url.Parse(step.Index); err == nil && address.Scheme == "http" && d.uv == "" {
		argv = append(argv, "--trusted-host", address.Host)
	}
	return append(argv, step.Requirements...)
}

// Script gives the shell commands that install a plan. Passwords are left out.
func (d Destination) Script(p Plan, steps []Step) string {
	var commands [][]string
	if d.uv != "" {
		d.uv = "uv"
	}
	if d.IsNew && d.uv != "" {
		commands = append(commands, []string{"uv", "venv", "--python", cmp.Or(d.base, "python3"), d.Dir})
	} else if d.IsNew {
		commands = append(commands, []string{"python3", "-m", "venv", d.Dir})
	}
	for _, step := range steps {
		step.Index = fetch.Redact(step.Index)
		commands = append(commands, d.installCommand(step, false))
	}
	if p.Override != "" {
		commands = append(commands, []string{"export", OverrideVariable + "=" + p.Override})
	}
	lines := make([]string, len(commands))
	for i, argv := range commands {
		lines[i] = plain.Command(argv...)
	}
	return strings.Join(lines, "\n")
}

// Stanza gives the lines of a uv project's pyproject.toml that ask for a plan.
func Stanza(p Plan, steps []Step) string {
	dependencies := p.AllRequirements()
	var sources []string
	if !isSplit(p.Set) {
		// An explicit index serves only the packages that name it, and only a direct dependency can name one.
		if p.Set.Triton != "" {
			dependencies = append(dependencies, p.Set.Triton)
			sources = append(sources, p.Set.Triton)
		}
		for _, text := range p.Set.Requirements {
			if wanted := parseRequirement(text); wanted.version != "" {
				sources = append(sources, wanted.name)
			}
		}
	}
	var text strings.Builder
	text.WriteString("[project]\n")
	if !p.Set.Python.IsZero() {
		fmt.Fprintf(&text, "requires-python = %s\n", tomlfile.Quote(strings.Join(strings.Fields(p.Set.Python.String()), ",")))
	}
	text.WriteString("dependencies = [\n")
	for _, dependency := range dependencies {
		fmt.Fprintf(&text, "    %s,\n", tomlfile.Quote(dependency))
	}
	fmt.Fprintf(&text, "]\n\n[[tool.uv.index]]\nname = \"rocm\"\nurl = %s\n", tomlfile.Quote(fetch.Redact(steps[0].Index)))
	if isSplit(p.Set) {
		// The index cannot be explicit, because triton and rocm have to come from it. It answers 403 for what it lacks.
		text.WriteString("ignore-error-codes = [403]")
		return text.String()
	}
	text.WriteString("explicit = true\n\n[tool.uv.sources]")
	for _, name := range sources {
		fmt.Fprintf(&text, "\n%s = { index = \"rocm\" }", name)
	}
	return text.String()
}

// redirections are the variables that would send packages to another place, or fetch another build of them.
var redirections = []string{"PIP_USER", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON", "PYTHONPATH", "UV_TORCH_BACKEND"}

// stopTime is how long a tool may clean up after Ctrl-C. It leaves time to say what state the environment is in.
const stopTime = 300 * time.Millisecond

func (in Installation) command(ctx context.Context, argv []string) *exec.Cmd {
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Env = in.Environ
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	command.WaitDelay = stopTime
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}

func (in Installation) run(ctx context.Context, argv []string, variables ...string) error {
	command := in.command(ctx, argv)
	command.Env = append(in.toolEnviron(), variables...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, in.Output, in.Output
	if err := command.Run(); ctx.Err() == nil {
		return err
	}
	return errors.New("it was interrupted")
}

// toolEnviron is the user's variables without the redirections, and without the guard of another, active environment.
func (in Installation) toolEnviron() (environ []string) {
	guard := strings.TrimPrefix(in.GuardFile(), in.Dir)
	for _, entry := range in.Environ {
		name, value, _ := strings.Cut(entry, "=")
		if name == "UV_CONSTRAINT" || name == "PIP_CONSTRAINT" {
			own := set.Filter(strings.Fields(value), func(file string) bool { return !strings.HasSuffix(file, guard) })
			if len(own) > 0 {
				environ = append(environ, name+"="+strings.Join(own, " "))
			}
		} else if !slices.Contains(redirections, name) {
			environ = append(environ, entry)
		}
	}
	return environ
}

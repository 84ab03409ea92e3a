package wheels

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"rocmup/internal/fault"
	"rocmup/internal/fetch"
	"rocmup/internal/set"
	"rocmup/internal/tomlfile"
	"rocmup/machine/host"
	"rocmup/machine/python"
	"rocmup/rocm"
)

// project is a uv or poetry project. Its tool makes the environment match its file, so the pins belong in that file.
type project struct {
	dir string
	// tool is uv or poetry, and root the directory of its lock file, which in a workspace is above dir.
	tool, root string
}

type projectFile struct {
	Project *struct {
		RequiresPython string `toml:"requires-python"`
		Dependencies   []string
	}
	Tool struct {
		UV     *struct{}
		Poetry *struct{ Dependencies map[string]toml.Primitive }
	}
}

func (p project) path() string { return filepath.Join(p.dir, "pyproject.toml") }

func (p project) read() (file projectFile) {
	_, _ = toml.DecodeFile(p.path(), &file) // The tool says what is wrong with it.
	return file
}

// ancestors yields a directory and those above it.
func ancestors(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && dir != filepath.Dir(dir) {
			dir = filepath.Dir(dir)
		}
	}
}

// findProject is nil unless the nearest pyproject.toml is kept by uv or by poetry.
func findProject(start string, hasUV bool) *project {
	has := func(dir string, names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return host.Local().Exists(filepath.Join(dir, name)) })
	}
	dirs := slices.Collect(ancestors(start))
	i := slices.IndexFunc(dirs, func(dir string) bool { return has(dir, "pyproject.toml") })
	if i < 0 {
		return nil
	}
	p := &project{dir: dirs[i], root: dirs[i], tool: "uv"}
	text, _ := os.ReadFile(p.path()) // One that cannot be read is nobody's.
	file := p.read()
	locked := slices.IndexFunc(dirs[i:], func(dir string) bool { return has(dir, "uv.lock") })
	switch {
	case has(p.dir, "poetry.lock") && locked != 0,
		locked != 0 && (file.Tool.Poetry != nil || strings.Contains(string(text), "poetry.core")):
		p.tool = "poetry"
	case file.Project == nil:
		return nil
	case locked == 0 || locked > 0 && strings.Contains(host.Local().Value(dirs[i+locked]+"/pyproject.toml"), "workspace"):
		p.root = dirs[i+locked]
	// `uv init` leaves no mark of its own, so a project is uv's unless it shows another way of being installed.
	case !hasUV || file.Tool.UV == nil && has(p.dir, "requirements.txt", "setup.py", "pdm.lock", "pixi.lock", "Pipfile"):
		return nil
	}
	return p
}

// environment is the one that the project's tool uses, or would.
func (p project) environment(ctx context.Context, getenv func(string) string) string {
	dir := defaultEnvironment
	if p.tool == "poetry" {
		ask := exec.CommandContext(ctx, "poetry", "env", "info", "--path")
		ask.Dir = p.dir
		if found := firstLine(ask); found != "" {
			dir = found
		}
	} else if named := getenv("UV_PROJECT_ENVIRONMENT"); named != "" {
		dir = named
	}
	if filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(p.root, dir)
}

// ProjectFile is the pyproject.toml that gets the pins, and the tool that writes them. Both are empty outside a project.
func (d Destination) ProjectFile() (path, tool string) {
	if d.project == nil {
		return "", ""
	}
	return d.project.path(), d.project.tool
}

// ProjectBound is what the project itself asks of a framework's version. A pin on a ROCm build is rocmup's, not its own.
func (d Destination) ProjectBound(framework python.Framework) (bound rocm.Spec) {
	if d.project == nil || d.project.read().Project == nil {
		return bound
	}
	dependencies := d.project.read().Project.Dependencies
	for _, text := range dependencies {
		wanted := parseRequirement(text)
		if labelOf(wanted.bound) != "" && isAmong(wanted.name, parts[framework]) {
			return rocm.Spec{}
		} else if wanted.name == string(framework) {
			bound, _ = parseBound(wanted.bound)
		}
	}
	return bound
}

// declared lists the names of the project's dependencies.
func (file projectFile) declared() (names python.Packages) {
	if file.Project != nil {
		for _, text := range file.Project.Dependencies {
			names = append(names, python.Package{Name: parseRequirement(text).name})
		}
	}
	if file.Tool.Poetry != nil {
		for name := range file.Tool.Poetry.Dependencies {
			names = append(names, python.Package{Name: python.Normalize(name)})
		}
	}
	return names
}

// record has the project's tool write the pins. Only a direct dependency can name an index, so each of ROCm's packages
// becomes one. The index can then be explicit, and serves nothing else.
func (in Installation) record(ctx context.Context) error {
	p := in.project
	if p == nil || in.Plan.Set.Index == "" {
		return nil
	}
	var fromIndex, fromPyPI, stale []string
	for _, installed := range in.own().Matching(in.parts()...) {
		if pin := installed.Name + "==" + installed.Version; !installed.IsAlias() && !slices.Contains(in.Plan.Set.FromPyPI, pin) {
			fromIndex = append(fromIndex, pin)
		}
	}
	fromPyPI = slices.Concat(in.Plan.Set.FromPyPI, set.Filter(in.Plan.Set.Requirements, func(text string) bool {
		return parseRequirement(text).version == ""
	}))
	for _, declared := range p.read().declared().Matching(in.parts()...) {
		// uv would keep the extras and markers of a line that is there, and poetry cannot resolve half of a set.
		stale = append(stale, declared.Name)
	}
	name, index := "rocm", fetch.Redact(in.steps[0].Index)
	if !isSplit(in.Plan.Set) {
		name = "pytorch"
	}
	variables := []string{"UV_PROJECT_ENVIRONMENT=" + in.Dir, "VIRTUAL_ENV=" + in.Dir}
	if address, err := url.Parse(in.steps[0].Index); err == nil && address.User != nil {
		password, _ := address.User.Password()
		for _, prefix := range []string{"UV_INDEX_", "POETRY_HTTP_BASIC_"} {
			prefix += strings.ToUpper(name)
			variables = append(variables, prefix+"_USERNAME="+address.User.Username(), prefix+"_PASSWORD="+password)
		}
	}
	restore := snapshot(p.path(), filepath.Join(p.root, p.tool+".lock"))
	var err error
	// run does nothing after a failure, or without operands.
	run := func(words string, operands ...string) {
		if err == nil && len(operands) > 0 {
			err = in.run(ctx, p.dir, slices.Concat([]string{p.tool}, strings.Fields(words), operands), variables...)
		}
	}
	if p.tool == "poetry" {
		// poetry refuses a package that is for fewer versions of Python than the project is.
		limit := ""
		if pythons := in.Plan.Set.Python; !pythons.IsZero() {
			limit = " --python=" + strings.ReplaceAll(pythons.String(), " ", ",")
		}
		run("remove --lock", set.Union(stale)...)
		run("source add --priority=explicit", name, index)
		run("add --source="+name+limit, fromIndex...)
		run("add"+limit, fromPyPI...)
	} else {
		// `uv add` would write the indexes in these into the file too, and then tie no package to any.
		withIndexes := variables
		variables = append(slices.Clone(variables), "UV_INDEX=", "UV_DEFAULT_INDEX=", "UV_INDEX_URL=", "UV_EXTRA_INDEX_URL=")
		run("remove --frozen", set.Union(stale)...)
		run("add --frozen --index="+name+"="+index, fromIndex...)
		run("add --frozen", fromPyPI...)
		err = errors.Join(err, p.confineIndex(name, in.hasCutoff))
		variables = withIndexes
		run("sync --inexact --python", in.read().Interpreter())
	}
	if err != nil {
		return fault.Errorf("%s did not take the pins into %s, which is as it was: %w", p.tool, p.path(), errors.Join(err, restore())).
			Next("settle the conflict that it names; until then, it will undo this install")
	}
	return nil
}

// confineIndex sets what `uv add` has no flag for.
func (p project) confineIndex(name string, hasCutoff bool) error {
	entry := regexp.MustCompile(`(?m)^\[\[tool\.uv\.index\]\]\r?\nname = "` + name + `"\r?\n((?:[^\[\n].*\n?)*)`)
	return editFile(p.path(), func(text string) string {
		at := entry.FindStringSubmatchIndex(text)
		if at == nil {
			return text
		}
		added, keys := "", text[at[2]:at[3]]
		if !strings.Contains(keys, "explicit") {
			added = "explicit = true\n"
		}
		if hasCutoff && !strings.Contains(keys, "exclude-newer") {
			added += "exclude-newer = false\n"
		}
		return text[:at[2]] + added + text[at[2]:]
	})
}

// stanza gives the lines of a uv project's pyproject.toml that ask for the plan.
func (in Installation) stanza() string {
	p := in.Plan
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
	fmt.Fprintf(&text, "]\n\n[[tool.uv.index]]\nname = \"rocm\"\nurl = %s\n", tomlfile.Quote(fetch.Redact(in.steps[0].Index)))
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

package wheels

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"rocmup/internal/plain"
	"rocmup/internal/set"
	"rocmup/machine/python"
)

// The guard is a file of constraints. pip finds it through the environment's pip.conf. uv has no settings for one
// environment, so the scripts that activate the environment name it in UV_CONSTRAINT.

// GuardFile is the path of the constraints.
func (d Destination) GuardFile() string { return d.ownFile("constraints.txt") }

// GuardURL names the constraints in one word, since pip and uv both split their settings at spaces.
func (d Destination) GuardURL() string {
	if plain.Command(d.GuardFile()) == d.GuardFile() {
		return d.GuardFile()
	}
	return (&url.URL{Scheme: "file", Path: d.GuardFile()}).String()
}

const guardHeader = `# rocmup wrote these pins, so that pip and uv do not replace the ROCm builds in this environment.
# To lift one, delete its line. To lift all, empty this file. pip fails if the file itself is gone.
`

// writePins holds the plan's packages at their versions, and keeps the pins of the other framework. Once the plan is
// installed, it also holds the parts that came with them.
func (in Installation) writePins(installed bool) error {
	mine := parts[in.Plan.Framework]
	if _, other := in.SharedRelease(in.Plan.Framework); isSplit(in.Plan.Set) || other == "" {
		mine = slices.Concat(mine, sdkParts)
	}
	var pins []string
	earlier, _ := os.ReadFile(in.GuardFile()) // A new environment has none.
	for line := range strings.Lines(string(earlier)) {
		name := python.Packages{{Name: python.Normalize(leadingName.FindString(line))}}
		isReplaced := len(name.Matching(mine...)) > 0 || in.Plan.Framework == python.PyTorch && name[0].Name == "numpy"
		if name[0].Name != "" && !isReplaced {
			pins = append(pins, strings.TrimSpace(line))
		}
	}
	for _, text := range in.Plan.AllRequirements() {
		wanted := parseRequirement(text)
		pins = append(pins, wanted.name+wanted.bound)
	}
	if installed {
		for _, p := range in.own().Matching(mine...) {
			pins = append(pins, p.Name+"=="+p.Version)
		}
		// PyPI's triton is another package, which would overwrite this one's files.
		if triton := in.Plan.Set.Triton; triton != "" && triton != "triton" {
			pins = append(pins, "triton<0")
		}
	}
	return replaceFile(in.GuardFile(), guardHeader+strings.Join(set.Union(pins), "\n")+"\n")
}

var leadingName = regexp.MustCompile(`^\w[\w.-]*`)

// replaceFile keeps the permissions of a file that exists.
func replaceFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(path, []byte(text), 0o666)
}

// attachGuard tells pip and uv of the constraints.
func (in Installation) attachGuard(ctx context.Context) error {
	path := filepath.Join(in.Dir, "pip.conf")
	settings, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	text := string(settings)
	if !strings.Contains(text, in.GuardURL()) {
		text = addConstraint(text, in.inheritedConstraints(ctx), in.GuardURL())
	}
	return errors.Join(replaceFile(path, text), in.attachToShells())
}

var listedConstraint = regexp.MustCompile(`(?m)^(install|global)\.constraint='(.*)'$`)

// inheritedConstraints lists those of the user's other settings for pip, which the environment's own would hide.
func (in Installation) inheritedConstraints(ctx context.Context) []string {
	// An environment without pip has nobody to ask, and nothing to hide.
	listing, _ := in.command(ctx, []string{in.read().Interpreter(), "-m", "pip", "config", "list"}).Output()
	values := map[string]string{}
	for _, match := range listedConstraint.FindAllStringSubmatch(string(listing), -1) {
		values[match[1]] = match[2]
	}
	return strings.Fields(strings.ReplaceAll(cmp.Or(values["install"], values["global"]), `\n`, " "))
}

var constraintKey = regexp.MustCompile(`(?i)^(\s*)constraint\s*[=:]`)

// addConstraint adds a file to the constraints under [install] in a pip.conf, and changes nothing else.
func addConstraint(settings string, inherited []string, file string) string {
	lines := strings.Split(strings.TrimRight(settings, "\n"), "\n")
	section := slices.IndexFunc(lines, func(line string) bool {
		return strings.HasPrefix(strings.TrimSpace(line), "[install]")
	})
	if section < 0 {
		section, lines = len(lines)+1, append(lines, "", "[install]")
	}
	at, added, indent := section+1, "", ""
	for i := section + 1; i < len(lines) && !strings.HasPrefix(strings.TrimSpace(lines[i]), "["); i++ {
		if match := constraintKey.FindStringSubmatch(lines[i]); match != nil {
			at, added = i+1, match[1]+"    "+file
			break
		}
		// A line that is indented further than the new key would continue its value.
		if trimmed := strings.TrimLeft(lines[i], " \t"); trimmed != "" && len(lines[i])-len(trimmed) > len(indent) {
			indent = lines[i][:len(lines[i])-len(trimmed)]
		}
	}
	if added == "" {
		added = indent + "constraint = " + strings.Join(append(inherited, file), " ")
	}
	return strings.TrimLeft(strings.Join(slices.Insert(lines, at, added), "\n"), "\n") + "\n"
}

//go:embed scripts
var scripts embed.FS

// script returns one of the embedded scripts, with the environment's paths in it.
func (d Destination) script(name string) string {
	text, _ := scripts.ReadFile("scripts/" + name) // The names are literals, which the tests run.
	// A URL has no character that any of the shells treats specially between single quotes, but for these two.
	guard := strings.NewReplacer("'", "%27", "!", "%21").Replace(d.GuardURL())
	return strings.ReplaceAll(string(text), "@GUARD@", guard)
}

const (
	blockStart = "# rocmup: begin"
	blockEnd   = "# rocmup: end"
	// liftInShell goes at the start of the function deactivate.
	liftInShell = "    ! command -v _rocmup_lift >/dev/null 2>&1 || _rocmup_lift # rocmup"
)

var (
	earlierBlock       = regexp.MustCompile(`(?s)\n` + blockStart + `.*` + blockEnd + `\n`)
	deactivateFunction = regexp.MustCompile(`(?m)^deactivate *\(\) *\{ *$`)
)

// attachToShells has the scripts that activate the environment set the variables of the guard, and unset them again.
func (d Destination) attachToShells() (err error) {
	if d.read().Kind == python.Conda {
		hook := func(path string) string { return filepath.Join(d.Dir, "etc", "conda", path) }
		return errors.Join(
			replaceFile(hook("activate.d/rocmup.sh"), d.script("activate.sh")),
			replaceFile(hook("deactivate.d/rocmup.sh"), strings.TrimSpace(liftInShell)+"\n"),
			replaceFile(hook("activate.d/rocmup.fish"), d.script("activate.fish")))
	}
	for name, script := range map[string]string{"activate": "activate.sh", "activate.fish": "activate.fish",
		"activate.csh": "activate.csh"} {
		path := filepath.Join(d.Dir, "bin", name)
		content, readErr := os.ReadFile(path)
		if errors.Is(readErr, os.ErrNotExist) {
			continue
		}
		if readErr != nil {
			return readErr
		}
		text := earlierBlock.ReplaceAllLiteralString(string(content), "")
		if name == "activate" && !strings.Contains(text, liftInShell) {
			text = deactivateFunction.ReplaceAllString(text, "$0\n"+liftInShell)
		}
		err = errors.Join(err, replaceFile(path, text+"\n"+blockStart+"\n"+d.script(script)+blockEnd+"\n"))
	}
	return err
}

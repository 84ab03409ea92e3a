package wheels

import (
	"slices"
	"strings"

	"rocmup/internal/fetch"
	"rocmup/internal/set"
	"rocmup/machine/python"
	"rocmup/rocm"
)

// survey is what the index and the environment say of a plan.
type survey struct {
	indexes *Indexes
	// index is the plan's under the user's mirrors, and wheels are the framework's and ROCm's on it.
	index  string
	wheels []requirement
	// links holds the wheels that the index's pages place on another host, and the user's mirrors elsewhere.
	links map[requirement]string
	size  int64
	// dropsSDK says that nothing will need ROCm's wheels any more.
	dropsSDK bool
}

// Survey looks up the wheels of the plan, to learn where they are and the size of those that the environment lacks.
func (in *Installation) Survey(x *Indexes) {
	s := in.Plan.Set
	in.survey = survey{indexes: x, links: map[requirement]string{}}
	// The user has added these, to compile or to profile.
	added := set.Filter(in.own().Matching(sdkParts...), func(p python.Package) bool {
		return !isAmong(p.Name, []string{"rocm", "rocm-sdk-core", "rocm-sdk-libraries*", "rocm-sdk-device-*"})
	})
	before, _ := in.present(in.Known, in.Plan.Framework, nil)
	shared, _ := in.SharedRelease(in.Plan.Framework)
	in.dropsSDK = isSplit(before.Set) && !isSplit(s) && shared.IsZero() && len(added) == 0
	if s.Index == "" {
		return
	}
	for _, p := range added {
		moved := exactly(p.Name, s.ROCm.String())
		if isSplit(s) && in.Plan.replaces(p) && x.has(s.Index, []requirement{moved}, in.Python, rocm.Version{}) {
			in.Plan.Set.Requirements = append(slices.Clone(in.Plan.Set.Requirements), moved.String())
		}
	}
	in.index, in.wheels = x.client.Rewrite(s.Index), pinsOf(in.Plan.Set, in.Plan.Code)
	for _, pin := range in.furtherParts() {
		in.wheels = set.Add(in.wheels, pin)
	}
	lacking := in.lacking()
	for _, pin := range in.wheels {
		f, found := x.page(s.Index, pin.name).find(pin.version, in.Python, rocm.Version{})
		if !found {
			continue
		}
		link := x.locate(s.Index, f)
		if address, _, _ := strings.Cut(link.String(), "#"); slices.Contains(lacking, pin) {
			size, _ := x.client.Size(x.ctx, address) // The installer says what is wrong with a file.
			in.size += max(size, 0)
		}
		if link.String() != f.link.String() {
			in.links[pin] = link.String()
		}
	}
}

// furtherParts lists what else of its own the framework needs: Triton, and the attention kernels of a family of GPUs.
// Where the index serves no metadata, they go by their names and labels.
func (in Installation) furtherParts() (pins []requirement) {
	s, x, lead := in.Plan.Set, in.indexes, leadOf(in.Plan.Set)
	f, found := x.page(s.Index, lead.name).find(lead.version, in.Python, rocm.Version{})
	if !found || in.Plan.Framework != python.PyTorch {
		return nil
	}
	needs := x.needs(s.Index, f, false)
	for _, need := range needs {
		pin := parseRequirement(need.Name + need.Bound)
		isWanted := need.Extra == "" || slices.Contains(in.Plan.Code, rocm.Target(strings.TrimPrefix(need.Extra, "device-")))
		if isWanted && isAmong(pin.name, in.parts()) && pin.version != "" {
			pins = append(pins, pin)
		}
	}
	if len(needs) > 0 || !isSplit(s) {
		return pins
	}
	if newest, found := set.First(x.page(s.Index, s.Triton).versions(s.ROCm)); found {
		pins = append(pins, exactly(s.Triton, newest))
	}
	for _, gpu := range in.Plan.Code {
		// The families of gfx1201 are gfx120x, gfx12 and gfx12-0.
		name := "amd-torch-device-" + string(gpu)
		major, minor := name[:len(name)-2], name[len(name)-2:len(name)-1]
		for _, family := range []string{major + minor + "x", major, major + "-" + minor} {
			if pin := exactly(family, lead.version); x.has(s.Index, []requirement{pin}, in.Python, rocm.Version{}) {
				pins = append(pins, pin)
			}
		}
	}
	return pins
}

// lacking lists the plan's wheels that the environment does not have now.
func (in Installation) lacking() []requirement {
	own := set.Map(in.own(), func(p python.Package) requirement { return exactly(p.Name, p.Version) })
	return set.Without(in.wheels, own)
}

// Downloads reports whether the installation has wheels to fetch, whatever their size.
func (in Installation) Downloads() bool { return len(in.lacking()) > 0 }

// steps keeps the two indexes apart, since pip and uv each merge indexes in a way that lets PyPI's builds win.
func (in Installation) steps() []step {
	wanted := in.Plan.Requirements()
	// The tools know nothing of rocmup's mirrors, and would follow a page's link as it stands.
	for _, pin := range in.lacking() {
		if link := in.links[pin]; link != "" {
			i := slices.IndexFunc(wanted, func(text string) bool { return parseRequirement(text).name == pin.name })
			// A link stands alone, since after a name pip would print its password.
			if i >= 0 && parseRequirement(wanted[i]).extras == "" {
				wanted = slices.Delete(wanted, i, i+1)
			}
			wanted = append(wanted, link)
		}
	}
	steps := []step{{in.index, wanted}}
	if in.index == "" {
		steps[0].Index = in.indexes.pyPI()
	}
	if len(in.Plan.Set.FromPyPI) > 0 {
		steps = append(steps, step{in.indexes.pyPI(), in.Plan.Set.FromPyPI})
	}
	return steps
}

// Checked says how far an install was checked.
type Checked string

// The depths of the check.
const (
	CheckedNothing Checked = "none"
	CheckedFiles   Checked = "files"
	CheckedGPU     Checked = "gpu"
)

// Result is what was installed, or would be.
type Result struct {
	Framework    python.Framework `json:"framework"`
	ROCm         rocm.Version     `json:"rocm"`
	Index        string           `json:"index"`
	GPUs         []rocm.Target    `json:"gpus"`
	Requirements []string         `json:"requirements"`
	// FromPyPI lists those of the requirements that Index does not serve.
	FromPyPI  []string          `json:"from_pypi"`
	Variables map[string]string `json:"variables"`
	Env       string            `json:"env"`
	Installer string            `json:"installer"`
	Inferred  []string          `json:"inferred"`
	Checked   Checked           `json:"checked"`
	// DownloadSize counts the bytes of the framework's and of ROCm's wheels that the environment lacks.
	DownloadSize int64 `json:"download_size"`
	// Replaces lists the installed packages that give way, each as its name and version.
	Replaces []string `json:"replaces"`
	// Python is empty if it is not known, and Project unless a pyproject.toml gets the pins.
	Python  string `json:"python"`
	Project string `json:"project"`

	// Script and Stanza do the same by hand: as commands, and in a uv project, which InProject says that this is.
	Script    string `json:"-"`
	Stanza    string `json:"-"`
	InProject bool   `json:"-"`
}

// Result describes the installation before any check.
func (in Installation) Result() Result {
	plan, variables := in.Plan, map[string]string{}
	if plan.Override != "" {
		variables[OverrideVariable] = plan.Override
	}
	project, _ := in.ProjectFile()
	interpreter := ""
	if !in.Python.IsZero() {
		interpreter = in.Python.Series()
	}
	return Result{
		Framework: plan.Framework, ROCm: plan.Set.ROCm, Index: fetch.Redact(in.index), GPUs: plan.GPUs,
		Requirements: plan.AllRequirements(), FromPyPI: append([]string{}, plan.Set.FromPyPI...), Variables: variables,
		Env: in.Dir, Installer: in.Tool(), Inferred: append([]string{}, plan.Set.Inferred...), Checked: CheckedNothing,
		DownloadSize: in.size, Replaces: append([]string{}, in.Replaced().Strings()...), Python: interpreter, Project: project,
		Script: in.script(), Stanza: in.stanza(),
	}
}

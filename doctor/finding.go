package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rocmup/doctor/finding"
	"rocmup/internal/plain"
)

// ID names a kind of finding. Scripts match on these; docs/guide/doctor.md lists them.
type ID string

const (
	noGPU              ID = "no-gpu"
	gpuUnsupported     ID = "gpu-unsupported"
	driverUnusable     ID = "driver-unusable"
	driverMismatch     ID = "driver-mismatch"
	platform           ID = "platform"
	devicePermission   ID = "device-permission"
	containerDevices   ID = "container-devices"
	integratedGPU      ID = "integrated-gpu"
	gpusHidden         ID = "gpus-hidden"
	gfxOverride        ID = "gfx-override"
	missingComponent   ID = "missing-component"
	missingLibrary     ID = "missing-library"
	hostIncompatible   ID = "host-incompatible"
	cxxHeaders         ID = "cxx-headers"
	mixedInstalls      ID = "mixed-installs"
	mixedRepositories  ID = "mixed-repositories"
	staleVariable      ID = "stale-variable"
	openCLICD          ID = "opencl-icd"
	bitcodeMismatch    ID = "bitcode-mismatch"
	compilerTooOld     ID = "compiler-too-old"
	noBuildTarget      ID = "no-build-target"
	noCodeForGPU       ID = "no-code-for-gpu"
	gpuMemory          ID = "gpu-memory"
	packageManager     ID = "package-manager"
	rocmNotFound       ID = "rocm-not-found"
	serviceEnvironment ID = "service-environment"
	applicationFault   ID = "application"
	probeCrashed       ID = "probe-crashed"
	probeHung          ID = "probe-hung"
)

// Severity says how much a finding matters.
type Severity string

// An Error means that the toolchain will not work on the machine.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

func (s Severity) rank() int { return slices.Index([]Severity{Error, Warning, Info}, s) }

func errorIf(fatal bool) Severity {
	if fatal {
		return Error
	}
	return Warning
}

// Explains says how a finding bears on the text that was to be explained.
type Explains string

// A cause that fits the text is Confirmed if the machine has it.
const (
	Confirmed   Explains = "confirmed"
	Unconfirmed Explains = "unconfirmed"
)

// Finding is one cause of trouble.
type Finding struct {
	ID       ID       `json:"id"`
	Severity Severity `json:"severity"`
	// Summary is one line.
	Summary  string `json:"summary"`
	Evidence string `json:"evidence"`
	// Fix holds lines for a POSIX shell. What cannot be pasted is a comment.
	Fix      string   `json:"fix"`
	Explains Explains `json:"explains,omitempty"`
	// Commands holds the arguments of the rocmup commands that apply the fix, if they can do so alone and without root.
	Commands [][]string `json:"commands,omitempty"`
	// Actions are what --fix applies. Commands spells them.
	Actions []finding.Action `json:"-"`
	// RuledOut marks an unconfirmed cause that the machine was checked for, and does not have.
	RuledOut bool `json:"ruled_out,omitempty"`
	// MissingLibrary is the soname, where the cause is that the loader does not find a library.
	MissingLibrary string `json:"missing_library,omitempty"`
	// NeededBy is the program or library that cannot be loaded without it.
	NeededBy string `json:"-"`

	// fromText marks a finding that the text to explain led to.
	fromText bool
	// aside marks a fault of an application that the text to explain is not about.
	aside bool
	// breaks marks a fault of the tree itself that is certain.
	breaks bool
	// loses holds the addresses of the GPUs that the toolchain cannot use.
	loses []string
}

// width is the number of columns that text is wrapped to.
const width = 80

// String lays a finding out for a terminal. The fix is never wrapped, so that it can be pasted.
func (f Finding) String() string {
	const indent = "    "
	heading := fmt.Sprintf("%s[%s]: %s", f.Severity, f.ID, f.Summary)
	if f.Explains == Confirmed {
		heading += " (confirmed on this machine)"
	}
	text := wrap(heading, "", indent)
	for line := range strings.Lines(f.Evidence) {
		text = append(text, wrap(line, "  | ", "  |   ")...)
	}
	if f.Fix != "" {
		text = append(text, "  fix:")
	}
	for line := range strings.Lines(f.Fix) {
		line = strings.TrimSuffix(line, "\n")
		command, comment, _ := strings.Cut("  "+line, "  # ")
		if command = strings.TrimSpace(command); len(indent+line) <= width || comment == "" {
			text = append(text, indent+line)
			continue
		}
		if command != "" {
			text = append(text, indent+command)
		}
		text = append(text, wrap(comment, indent+"# ", indent+"# ")...)
	}
	return plain.Text(strings.Join(text, "\n"))
}

func wrap(text, first, later string) (wrapped []string) {
	line := first
	for i, word := range strings.Fields(text) {
		switch {
		case i == 0:
			line += word
		case len(line)+1+len(word) > width:
			wrapped, line = append(wrapped, line), later+word
		default:
			line += " " + word
		}
	}
	return append(wrapped, line)
}

// Errors returns the findings that mean that the toolchain will not work.
func Errors(findings []Finding) []Finding {
	return filter(findings, func(f Finding) bool { return f.Severity == Error })
}

// merge makes one finding of those that say the same, as on a machine with
// eight GPUs of a kind, and puts the worst first.
func merge(findings []Finding) (merged []Finding) {
	for _, f := range findings {
		f.Summary = strings.Join(strings.Fields(f.Summary), " ")
		i := slices.IndexFunc(merged, func(other Finding) bool { return other.ID == f.ID && other.Summary == f.Summary })
		if i < 0 {
			merged = append(merged, f)
			continue
		}
		same := &merged[i]
		if !strings.Contains(same.Evidence, f.Evidence) {
			same.Evidence = lines(same.Evidence, f.Evidence)
		}
		if f.Severity.rank() < same.Severity.rank() {
			same.Severity = f.Severity
		}
		same.MissingLibrary = cmp.Or(same.MissingLibrary, f.MissingLibrary)
		same.fromText = same.fromText || f.fromText
		same.breaks, same.loses = same.breaks || f.breaks, slices.Concat(same.loses, f.loses)
	}
	slices.SortStableFunc(merged, func(a, b Finding) int { return cmp.Compare(a.Severity.rank(), b.Severity.rank()) })
	return merged
}

// lines joins the texts that are not empty.
func lines(texts ...string) string {
	return strings.Join(filter(texts, func(text string) bool { return text != "" }), "\n")
}

package watch

import (
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rocmup/internal/environ"
	"rocmup/internal/set"
	"rocmup/machine/trace"
)

// Run is the part of a report that tells what a command did.
type Run struct {
	Command []string `json:"command"`
	Outcome Outcome  `json:"outcome"`
	End
	// Toolchain is the one that it ran under, whose ROCm it need not have taken.
	Toolchain string `json:"toolchain"`
	// Elsewhere says what it took from another ROCm.
	Elsewhere string `json:"elsewhere,omitempty"`
	// ShellLacks names the toolchain's variables that it got, and that it would not get from the user's shell.
	ShellLacks []string `json:"shell_lacks,omitempty"`
	// Processes holds the one that was examined, and then the others that had to do with ROCm.
	Processes []Process `json:"processes"`
	// Unseen are the processes that were not followed to their end.
	Unseen []trace.Gap `json:"unseen,omitempty"`
}

// End is how a command or a process ended.
type End struct {
	Status *int   `json:"status,omitempty"`
	Signal string `json:"signal,omitempty"`
	// Stopped says that Ctrl-C or the time limit ended it.
	Stopped bool `json:"stopped,omitempty"`
	// Ending completes a sentence about it.
	Ending string `json:"-"`
}

// Process is one program of the command.
type Process struct {
	PID     int    `json:"pid"`
	Name    string `json:"name"`
	Program string `json:"program"`
	End
	GPU trace.Reach `json:"gpu"`
	// LoadFailed says that the loader ended it.
	LoadFailed bool `json:"load_failed,omitempty"`
	// ROCm names the toolchains and the directories that its ROCm came from.
	ROCm []string `json:"rocm,omitempty"`
	// Variables are those that steer ROCm and were not as the command got them. One that was removed is null.
	Variables map[string]*string `json:"changed_variables,omitempty"`
	// OwnMounts says that it had a mount namespace or a root of its own.
	OwnMounts bool            `json:"own_mounts,omitempty"`
	Missing   []trace.Library `json:"missing_libraries,omitempty"`
	Denied    []trace.Failure `json:"denied_devices,omitempty"`
	Refused   []trace.Failure `json:"refused_requests,omitempty"`

	traced *trace.Process
}

// maxProcesses keeps the report of a test suite short.
const maxProcesses = 20

func (t Trace) describe(examined *trace.Process, outcome Outcome) Run {
	run := Run{Command: t.Command, Outcome: outcome, End: endOf(t.End), Toolchain: t.Toolchain.Name, Unseen: t.Gaps}
	if err := t.Elsewhere(); err != nil {
		run.Elsewhere = err.Error()
	}
	others := set.Filter(t.Processes, func(p *trace.Process) bool { return p != examined && t.isInvolved(p) })
	for _, p := range slices.Concat([]*trace.Process{examined}, others[max(0, len(others)-maxProcesses+1):]) {
		described := Process{
			PID: p.PID, Name: nameOf(p), Program: p.Program, End: endOf(p.End), GPU: p.Reach, OwnMounts: p.Root != "",
			Missing: p.Missing, Denied: p.Denied, Refused: p.Refused, Variables: map[string]*string{}, traced: p,
			LoadFailed: p.LoadFailed,
		}
		for _, file := range t.rocmFiles(p) {
			described.ROCm = set.Union(described.ROCm, []string{t.originOf(p, file)})
		}
		had := environ.Parse(p.Environ)
		for _, name := range t.changedVariables(p) {
			if described.Variables[name] = nil; isSet(had, name) {
				described.Variables[name] = new(had[name])
			}
		}
		run.Processes = append(run.Processes, described)
	}
	return run
}

func endOf(end trace.End) End {
	described := End{Signal: unix.SignalName(end.Signal), Stopped: end.Stopped, Ending: end.String()}
	if end.Exited {
		described.Status = new(end.Status)
	}
	return described
}

const (
	libraryPath   = "LD_LIBRARY_PATH"
	openCLVendors = "OCL_ICD_VENDORS"
)

// steersROCm reports whether a variable can change which GPU or which ROCm a program gets, or how it uses them.
func steersROCm(name string) bool {
	prefixes := []string{"HSA_", "ROCR_", "HIP_", "ROC_", "GPU_", "AMD_", "ROCM_", "ROCBLAS_", "HIPBLASLT_", "MIOPEN_",
		"OCL_ICD_", "CUDA_VISIBLE_DEVICES", "PYTORCH_HIP_", "PYTORCH_CUDA_", "PYTORCH_TUNABLEOP_", "TORCH_BLAS_", "NCCL_", "RCCL_",
		"GGML_CUDA_", libraryPath}
	return !isSet(Logging, name) && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func isSet(variables environ.Variables, name string) bool {
	_, found := variables[name]
	return found
}

func differ(a, b environ.Variables, name string) bool {
	return a[name] != b[name] || isSet(a, name) != isSet(b, name)
}

// changedVariables names the variables that steer ROCm, and that a process did not have as the command got them.
func (t Trace) changedVariables(p *trace.Process) []string {
	given, had := environ.Parse(t.Environ), environ.Parse(p.Environ)
	return set.Filter(set.Union(slices.Collect(maps.Keys(given)), slices.Collect(maps.Keys(had))), func(name string) bool {
		return steersROCm(name) && differ(given, had, name)
	})
}

// lackedBy names the variables that lead a program to the toolchain or are kept with it, and that a shell does not have.
func (t Trace) lackedBy(shell environ.Variables, p *trace.Process) []string {
	lacked := set.Filter(t.Toolchain.Settings.Names(), func(name string) bool { return !isSet(shell, name) })
	if t.Toolchain.Prefix != "" && !slices.ContainsFunc(shell.List(libraryPath), t.isToolchains) {
		lacked = append(lacked, libraryPath)
	}
	if p.SoughtOpenCL && differ(shell, environ.Parse(t.Environ), openCLVendors) {
		lacked = append(lacked, openCLVendors)
	}
	return lacked
}

// changerOf finds the program that gave a variable the value that a process had: the process itself, or an ancestor.
func changerOf(p *trace.Process, name string) *trace.Process {
	had := environ.Parse(p.Environ)
	for p.Parent != nil && !differ(had, environ.Parse(p.FirstEnviron), name) {
		p = p.Parent
	}
	return p
}

package doctor

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"rocmup/doctor/gpucode"
	"rocmup/machine/host"
	"rocmup/rocm"
)

// This file models how ROCm's runtime chooses GPUs. It follows amd_filter_device.cpp and amd_topology.cpp in ROCr,
// topology.c in libhsakmt, and rocdevice.cpp and flags.cpp in ROCclr. e2e/doctor_runtime_test.go compares it with them.

const (
	rocrVisible   = "ROCR_VISIBLE_DEVICES"
	hipVisible    = "HIP_VISIBLE_DEVICES"
	cudaVisible   = "CUDA_VISIBLE_DEVICES"
	openCLVisible = "GPU_DEVICE_ORDINAL"
	overrideAll   = "HSA_OVERRIDE_GFX_VERSION"
)

// afterROCR lists the nodes that ROCR_VISIBLE_DEVICES leaves. Its indices count GPUs that the runtime cannot drive.
func (f *facts) afterROCR() (picked []node) {
	list, set := f.applied[rocrVisible]
	if !set || list == "" && !f.hardware.Behaves("empty-rocr-list-hides", f.release) {
		return f.reachable
	}
	entries := strings.Split(strings.TrimSuffix(strings.ToUpper(list), ","), ",")
	for _, entry := range entries[:min(len(entries), len(f.reachable))] {
		if entry = strings.TrimSpace(entry); entry == "" {
			return nil // ROCr throws an exception, and does not start.
		}
		matches := filter(f.reachable, func(n node) bool {
			return len(entry) > len("GPU-") && strings.HasPrefix(strings.ToUpper(n.UUID()), entry)
		})
		if i, err := strconv.ParseInt(entry, 0, 32); err == nil && cInteger.MatchString(entry) && i >= 0 &&
			int(i) < len(f.reachable) {
			matches = f.reachable[i : i+1]
		}
		if len(matches) != 1 || containsNode(picked, matches[0]) {
			break
		}
		picked = append(picked, matches[0])
	}
	return picked
}

// cInteger is what C's strtol reads in base 0. Go also takes 0b, 0o and underscores.
var cInteger = regexp.MustCompile(`^[+-]?(0X[0-9A-F]+|\d+)$`)

// agents lists the GPUs that ROCr offers to HIP and OpenCL. It skips those that it cannot drive.
func (f *facts) agents() []node {
	return filter(f.afterROCR(), func(n node) bool { return f.drives(n.gpu) || f.abortsHIP(n) })
}

func (f *facts) abortsHIP(n node) bool {
	return slices.Contains(f.hardware.PatchesOf(f.build()).AbortsHIP, f.target(n.gpu))
}

// aborting returns a GPU on which the runtime aborts as it starts, whichever one the program wants.
func (f *facts) aborting() (node, bool) {
	abortsROCr := func(n node) bool {
		return slices.Contains(f.hardware.PatchesOf(f.build()).AbortsROCr, n.gpu.spec.Target)
	}
	return first(slices.Concat(filter(f.agents(), abortsROCr), filter(f.visible, f.abortsHIP)))
}

// drives reports whether the runtime knows the GPU, as any override presents it.
func (f *facts) drives(g gpu) bool {
	spec, known := f.hardware.GPU(f.target(g))
	if !known {
		return f.target(g) == g.spec.Target
	}
	return f.release.IsZero() || spec.DrivenBy(f.release)
}

// hipVariable is the variable by which HIP chooses among the agents, or nothing.
func (f *facts) hipVariable() string {
	for _, name := range []string{hipVisible, cudaVisible} {
		if f.deviceList(name) != "" {
			return name
		}
	}
	return ""
}

var quotedList = regexp.MustCompile(`^ *"(.*)" *$`)

// deviceList is a variable's value as ROCclr reads it.
func (f *facts) deviceList(name string) string {
	list, set := f.applied[name]
	if set && list == "" && f.hardware.Behaves("empty-hip-list-hides", f.release) {
		return " "
	}
	return quotedList.ReplaceAllString(list, "$1")
}

// chosenBy applies one of ROCclr's lists. It takes only plain decimal numbers, skips a repeated entry, and ends at
// a bad one.
func (f *facts) chosenBy(name string) (picked []node) {
	agents, list := f.agents(), f.deviceList(name)
	if list == "" {
		return agents
	}
	for entry := range strings.SplitSeq(list, ",") {
		i, err := strconv.Atoi(entry)
		if strings.Contains(entry, "GPU-") && f.hardware.Behaves("hip-list-takes-uuids", f.release) {
			i = slices.IndexFunc(agents, func(n node) bool { return strings.Contains(cmp.Or(n.UUID(), "GPU-XX"), entry) })
		} else if err != nil || strconv.Itoa(i) != entry {
			break
		}
		if i < 0 || i >= len(agents) {
			break
		}
		if !containsNode(picked, agents[i]) {
			picked = append(picked, agents[i])
		}
	}
	return picked
}

func containsNode(nodes []node, n node) bool {
	return slices.ContainsFunc(nodes, func(other node) bool { return other.Number == n.Number })
}

var overrideValue = regexp.MustCompile(`^\s*\+?(\d{1,9})\.\s*\+?(\d{1,9})\.\s*\+?(\d{1,9})$`)

// parseOverride returns the GPU target that a value of HSA_OVERRIDE_GFX_VERSION names, or nothing.
func parseOverride(value string) rocm.Target {
	match := overrideValue.FindStringSubmatch(value)
	if match == nil {
		return ""
	}
	numbers := mapped(match[1:], func(digits string) uint64 {
		number, _ := strconv.ParseUint(digits, 10, 64) // They are nine digits at most.
		return number
	})
	return host.TargetNumbered(numbers[0], numbers[1], numbers[2])
}

// overrideFor writes a GPU target as a value of that variable. It is empty for a name that has no such form.
func overrideFor(target rocm.Target) string {
	digits := strings.TrimPrefix(string(target), "gfx")
	if len(digits) < 3 {
		return ""
	}
	last, err := strconv.ParseUint(digits[len(digits)-2:], 16, 8)
	value := fmt.Sprintf("%s.%d.%d", digits[:len(digits)-2], last>>4, last&0xf)
	if err != nil || parseOverride(value) != target {
		return ""
	}
	return value
}

// overrideVariable names the variable that changes a GPU's target, or nothing.
func (f *facts) overrideVariable(g gpu) string {
	names := []string{overrideAll}
	if len(g.Nodes) > 0 && f.hardware.Behaves("override-per-node", f.release) {
		names = []string{fmt.Sprintf("%s_%d", overrideAll, g.Nodes[0].Number), overrideAll}
	}
	name, _ := first(filter(names, f.applied.has))
	return name
}

// target is what the runtime takes a card for, after any override.
func (f *facts) target(g gpu) rocm.Target {
	return cmp.Or(parseOverride(f.applied[f.overrideVariable(g)]), g.spec.Target)
}

// portableTarget is SPIR-V, which is compiled for the GPU as the program starts.
const portableTarget = "amdgcnspirv"

// runs reports whether the runtime loads a piece of code on a GPU.
func (f *facts) runs(g gpu, id gpucode.TargetID) bool {
	target := f.target(g)
	generic := id.Processor() == f.hardware.GenericOf(target) && f.hardware.Behaves("generic-targets", f.release)
	if !slices.Contains(f.hardware.RunnableCode(f.build(), target), id.Processor()) && !generic {
		return id.Processor() == portableTarget
	}
	if on, known := g.SRAMECC(); known && !id.Allows("sramecc", on) {
		return false
	}
	return id.Allows("xnack", f.applied["HSA_XNACK"] == "1")
}

func (f *facts) runsAny(g gpu, ids []gpucode.TargetID) bool {
	return slices.ContainsFunc(ids, func(id gpucode.TargetID) bool { return f.runs(g, id) })
}

// needsCode reports whether a program fails without code for a GPU. A program uses the first GPU unless it chooses
// another, but older releases load its code on all of them.
func (f *facts) needsCode(g gpu) bool {
	if len(f.visible) == 0 {
		return !f.isSpareAPU(g)
	}
	return f.isFirst(g) || f.isVisible(g) && f.hardware.Behaves("needs-code-for-every-gpu", f.release)
}

func (f *facts) isFirst(g gpu) bool {
	return len(f.visible) > 0 && f.visible[0].gpu.Address == g.Address
}

func (f *facts) isVisible(g gpu) bool {
	return slices.ContainsFunc(f.visible, func(n node) bool { return n.gpu.Address == g.Address })
}

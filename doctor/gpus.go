package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"rocmup/machine/host"
	"rocmup/manifest"
	"rocmup/rocm"
)

// gpu is a card with what the manifest knows of it.
type gpu struct {
	host.GPU
	spec  manifest.GPU
	known bool
	// lacksFirmware lists the files of spec.Firmware that the machine does not have.
	lacksFirmware []string
}

// node is a KFD node with its card.
type node struct {
	host.Node
	gpu gpu
}

// String is alike for cards of a kind, so that their findings become one.
func (g gpu) String() string {
	if g.spec.Target == "" || g.PCIID() == "" {
		return strings.TrimSpace("the GPU " + cmp.Or(g.PCIID(), string(g.spec.Target)))
	}
	return fmt.Sprintf("%s (%s)", g.spec.Target, g.PCIID())
}

func (g gpu) name() string { return cmp.Or(g.Name, g.spec.Name, "unknown") }

// where tells cards apart in evidence.
func (g gpu) where() string {
	return fmt.Sprintf("%s at %s", cmp.Or(g.Name, g.spec.Name, "the GPU"), g.Address)
}

// neverSupported reports whether no release serves it, even with a variable.
func (g gpu) neverSupported() bool {
	return g.known && g.spec.Works.IsZero() && len(g.spec.Overrides) == 0
}

// inView lists the cards that the user has not hidden, with those that the runtime cannot drive. If the variables
// leave none, it lists all.
func (f *facts) inView() []gpu {
	left := f.afterROCR()
	if f.hipVariable() != "" && len(f.visible) > 0 {
		left = f.visible
	}
	if len(left) == 0 {
		return f.gpus
	}
	return filter(f.gpus, func(g gpu) bool {
		if len(g.Nodes) == 0 {
			return f.topology.Denied == 0 && !isPassedThrough(g)
		}
		return slices.ContainsFunc(left, func(n node) bool { return n.gpu.Address == g.Address })
	})
}

// isSpareAPU reports whether a GPU is an integrated one beside a card that can do the work.
func (f *facts) isSpareAPU(g gpu) bool {
	return g.spec.Integrated && slices.ContainsFunc(f.inView(), isUsableCard)
}

func isUsableCard(g gpu) bool {
	return !g.spec.Integrated && !g.neverSupported() && g.spec.Target != ""
}

func isPassedThrough(g gpu) bool { return g.Driver == "vfio-pci" || g.Driver == "pci-stub" }

// inUse lists the cards that programs are meant for. Those that the runtime cannot drive count only if it drives none.
func (f *facts) inUse() []gpu {
	gpus := filter(f.inView(), func(g gpu) bool { return g.spec.Target != "" && !f.isSpareAPU(g) })
	if slices.ContainsFunc(f.inView(), f.drives) {
		return filter(gpus, f.drives)
	}
	return gpus
}

// serves reports whether the release's libraries work on a GPU target as it is.
func (f *facts) serves(target rocm.Target) bool {
	return f.release.IsZero() || f.hardware.Serves(f.build(), target)
}

// targets lists once each what code must be built for.
func (f *facts) targets() (targets []rocm.Target) {
	for _, g := range f.inUse() {
		targets = appendNew(targets, f.target(g))
	}
	return targets
}

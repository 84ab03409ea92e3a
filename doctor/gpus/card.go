package gpus

import (
	"cmp"
	"fmt"
	"strings"

	"rocmup/machine/host"
	"rocmup/manifest"
)

// Card is a GPU with what the manifest knows of it.
type Card struct {
	host.GPU
	Spec  manifest.GPU
	Known bool
	// Obsolete says that it is older than any GPU that the kernel's compute driver takes.
	Obsolete bool
	// LacksFirmware lists the files of Spec.Firmware that the machine does not have.
	LacksFirmware []string
}

// Node is a KFD node with its card.
type Node struct {
	host.Node
	Card Card
}

// String is alike for cards of a kind, so that their findings become one.
func (g Card) String() string {
	if g.Spec.Target == "" || g.PCIID() == "" {
		return strings.TrimSpace("the GPU " + cmp.Or(g.PCIID(), string(g.Spec.Target)))
	}
	return fmt.Sprintf("%s (%s)", g.Spec.Target, g.PCIID())
}

// Where tells cards apart in evidence.
func (g Card) Where() string {
	return fmt.Sprintf("%s at %s", cmp.Or(g.Name, g.Spec.Name, "the GPU"), g.Address)
}

// NeverSupported reports whether no release serves it, even with a variable.
func (g Card) NeverSupported() bool {
	return g.Obsolete || g.Known && g.Spec.Works.IsZero() && len(g.Spec.Overrides) == 0
}

// IsUsableCard reports whether it is a discrete GPU that some release may serve.
func (g Card) IsUsableCard() bool {
	return !g.Spec.Integrated && !g.NeverSupported() && g.Spec.Target != ""
}

// IsIntegrated reports whether it is part of the processor.
func (g Card) IsIntegrated() bool { return g.Spec.Integrated }

// IsPassedThrough reports whether it is kept for a virtual machine.
func (g Card) IsPassedThrough() bool { return g.Driver == "vfio-pci" || g.Driver == "pci-stub" }

// HasNode reports whether KFD has taken it.
func (g Card) HasNode() bool { return len(g.Nodes) > 0 }

// Owns reports whether a node is one of the card's.
func (g Card) Owns(n Node) bool { return n.Card.Address == g.Address }

func (n Node) is(other Node) bool { return n.Number == other.Number }

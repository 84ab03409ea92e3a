package store

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"

	"rocmup/home"
)

// treeID is a toolchain's name and a random suffix.
var treeID = regexp.MustCompile(`^(.+)-[0-9a-f]{8}$`)

func newTreeID(name string) string {
	var suffix [4]byte
	rand.Read(suffix[:])
	return fmt.Sprintf("%s-%x", name, suffix)
}

// toolchainOf returns the name of the toolchain that a tree was made for. It
// is false for what rocmup did not make.
func toolchainOf(id string) (string, bool) {
	match := treeID.FindStringSubmatch(id)
	if match == nil {
		return "", false
	}
	return match[1], true
}

func treesOf(states ...home.State) map[string]bool {
	ids := map[string]bool{}
	for _, state := range states {
		for _, t := range state.Toolchains {
			if t.Tree != "" {
				ids[t.Tree] = true
			}
		}
	}
	return ids
}

// treeIDs lists the committed trees, also those that no generation needs.
func (s *Store) treeIDs() []string {
	return slices.DeleteFunc(entryNames(s.path(home.TreesDir)), func(id string) bool {
		_, isTree := toolchainOf(id)
		return !isTree || isStaged(id) || s.isForwarding(id)
	})
}

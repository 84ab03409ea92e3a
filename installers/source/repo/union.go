package repo

import (
	"slices"
	"strings"
)

// Union is several indexes as one.
type Union []Index

// Named implements Index.
func (u Union) Named(name string) ([]*Package, error) { return u.gather(Index.Named, name) }

// Providing implements Index.
func (u Union) Providing(name string) ([]*Package, error) { return u.gather(Index.Providing, name) }

// Names implements Index.
func (u Union) Names() (names []string) {
	for _, index := range u {
		names = append(names, index.Names()...)
	}
	return names
}

// Location implements Index.
func (u Union) Location() string {
	var locations []string
	for _, index := range u {
		locations = append(locations, index.Location())
	}
	return strings.Join(slices.Compact(locations), ", ")
}

func (u Union) gather(look func(Index, string) ([]*Package, error), name string) (all []*Package, err error) {
	for _, index := range u {
		found, err := look(index, name)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

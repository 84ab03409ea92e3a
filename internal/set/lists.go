package set

import "slices"

// Add appends an item unless the list has it.
func Add[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}

// Find returns the first item that fits.
func Find[T any](items []T, fits func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, fits); i >= 0 {
		return items[i], true
	}
	return item, false
}

// First returns the first item, if there is one.
func First[T any](items []T) (T, bool) { return Find(items, func(T) bool { return true }) }

// Map converts each item.
func Map[T, U any](items []T, convert func(T) U) (results []U) {
	for _, item := range items {
		results = append(results, convert(item))
	}
	return results
}

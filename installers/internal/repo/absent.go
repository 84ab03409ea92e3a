package repo

import (
	"errors"

	"rocmup/internal/fetch"
)

// IsAbsent reports whether a file failed by not being there, so that another
// name for it is worth trying.
func IsAbsent(err error) bool {
	return errors.Is(err, fetch.ErrNotFound) || errors.Is(err, fetch.ErrOffline)
}

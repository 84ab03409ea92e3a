package repo

import (
	"errors"

	"rocmup/internal/fetch"
	"rocmup/internal/signature"
)

// IsAbsent reports whether a file failed by not being there, so that another
// name for it is worth trying. A key that is not there is no such failure.
func IsAbsent(err error) bool {
	return (errors.Is(err, fetch.ErrNotFound) || errors.Is(err, fetch.ErrOffline)) && !errors.Is(err, signature.ErrUnknownKey)
}

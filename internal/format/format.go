// Package format refuses what a later rocmup stored, in the same words everywhere.
package format

import (
	"errors"

	"rocmup/internal/fault"
)

// ErrNewer is wrapped by Check's error.
var ErrNewer = errors.New("it was written by a newer rocmup")

// Check refuses a file whose format has a higher number than the known one.
func Check(found, known int) error {
	if found <= known {
		return nil
	}
	return fault.Errorf("%w: it has format %d, and this one knows %d", ErrNewer, found, known).
		Next("upgrade rocmup: run the newer install.sh")
}

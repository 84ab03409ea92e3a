package home

import (
	"encoding/json"
	"errors"
	"fmt"

	"rocmup/internal/format"
)

// Format is the number of the format of the state, and of a user's own defaults.
const Format = 1

// ErrDamaged is wrapped by the error for a file that no rocmup wrote like this.
var ErrDamaged = errors.New("is damaged")

// numbered is a stored value that carries its format's number.
type numbered interface{ formatNumber() int }

// decode reads the contents of the file at path.
func decode[T numbered](path string, data []byte) (T, error) {
	var value, none T
	err := json.Unmarshal(data, &value)
	found := value.formatNumber()
	if err != nil {
		// A newer format need not fit today's types.
		var header struct{ Format int }
		if json.Unmarshal(data, &header) == nil {
			found = header.Format
		}
	}
	switch newer := format.Check(found, Format); {
	case newer != nil:
		return none, fmt.Errorf("cannot read %q: %w", path, newer)
	case err != nil:
		return none, fmt.Errorf("%s %w: %w", path, ErrDamaged, err)
	case found < 1:
		return none, fmt.Errorf("%s %w: it has no format number", path, ErrDamaged)
	}
	return value, nil
}

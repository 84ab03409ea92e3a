package home

import (
	"encoding/json"
	"errors"
	"fmt"
)

// Format is the number of the format of the state, and of a user's own defaults.
const Format = 1

var (
	// ErrNewerFormat is wrapped by the error for a file that a later rocmup wrote.
	ErrNewerFormat = errors.New("was written by a newer rocmup")
	// ErrDamaged is wrapped by the error for a file that no rocmup wrote like this.
	ErrDamaged = errors.New("is damaged")
)

// numbered is a stored value that carries its format's number.
type numbered interface{ format() int }

// decode reads the contents of the file at path.
func decode[T numbered](path string, data []byte) (T, error) {
	var value, none T
	err := json.Unmarshal(data, &value)
	format := value.format()
	if err != nil {
		// A newer format need not fit today's types.
		var header struct{ Format int }
		if json.Unmarshal(data, &header) == nil {
			format = header.Format
		}
	}
	switch {
	case format > Format:
		return none, fmt.Errorf("%s %w: it has format %d, and this one knows %d\n\tupgrade rocmup: run the newer install.sh", path, ErrNewerFormat, format, Format)
	case err != nil:
		return none, fmt.Errorf("%s %w: %w", path, ErrDamaged, err)
	case format < 1:
		return none, fmt.Errorf("%s %w: it has no format number", path, ErrDamaged)
	}
	return value, nil
}

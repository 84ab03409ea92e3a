package tomlfile

import (
	"fmt"

	"github.com/BurntSushi/toml"
)

// DecodeFormat is Decode for a file with a `format` key. It refuses a format
// above known before it looks at any other key, which may be new too.
func DecodeFormat(path string, known int, into any) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	var header struct {
		Format int `toml:"format"`
	}
	if _, err := toml.Decode(text, &header); err == nil && header.Format > known {
		return &Error{Path: path, Line: Line(text, "format"), Message: fmt.Sprintf(
			"it has format %d, and this rocmup knows %d\n\tupgrade rocmup: run the newer install.sh", header.Format, known)}
	}
	return DecodeText(path, text, into)
}

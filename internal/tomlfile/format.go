package tomlfile

import (
	"github.com/BurntSushi/toml"

	"rocmup/internal/format"
)

// DecodeFormat is DecodeText for a file with a `format` key. It refuses a format
// above known before it looks at any other key, which may be new too. For a
// missing file the error wraps fs.ErrNotExist.
func DecodeFormat(path string, known int, into any) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	var header struct {
		Format int `toml:"format"`
	}
	_, _ = toml.Decode(text, &header) // DecodeText reports a mistake better.
	if err := format.Check(header.Format, known); err != nil {
		return &Error{Path: path, Line: Line(text, "format"), Message: err.Error()}
	}
	return DecodeText(path, text, into)
}

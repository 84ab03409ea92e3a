package relocate

import (
	"context"
	"errors"
	"os"
	"strings"

	"rocmup/installers/stage/shape"
	"rocmup/internal/elfedit"
	"rocmup/store/tree"
)

// pointAtData makes a library in .host open the data file that came with it. Such a path is compiled in, and has no
// $ORIGIN, so this is the one absolute path in a tree.
func (t Tree) pointAtData(ctx context.Context, items []tree.Item) error {
	for data, libraries := range t.rules.HostData {
		unpacked, exists := t.unpackedData(data)
		if !exists {
			continue
		}
		for _, name := range t.matching(items, libraries) {
			if file, _ := t.Builder.Resolve(name); file != name {
				continue
			}
			// The next tree may have another prefix.
			if err := t.Builder.KeepOriginal(ctx, name); err != nil {
				return err
			}
			err := t.Builder.Edit(ctx, name, func(file *os.File) error {
				return replaceString(file, data, t.Toolchain.Path(unpacked))
			})
			if err != nil && !errors.Is(err, elfedit.ErrUnsupported) {
				return err
			}
		}
	}
	return nil
}

// AbsolutePrefix returns the prefix if Apply writes it into a file, and else nothing.
func (t Tree) AbsolutePrefix() string {
	for data := range t.Manifest.LayoutOf(t.Build).HostData {
		if _, exists := t.unpackedData(data); exists {
			return t.Toolchain.Prefix
		}
	}
	return ""
}

func (t Tree) unpackedData(absolute string) (name string, exists bool) {
	name, _ = shape.PlaceForHost(strings.TrimPrefix(absolute, "/"))
	return t.Builder.Resolve(name)
}

func replaceString(file *os.File, old, replacement string) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	editor, err := elfedit.Open(file, info.Size())
	if err != nil {
		return err
	}
	if found, err := editor.ReplaceString(old, replacement); !found {
		return err
	}
	return editor.Save(file)
}

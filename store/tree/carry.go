package tree

import (
	"context"
	"os"
	"path"
	"path/filepath"

	"rocmup/internal/fault"
)

// UserFiles is what became of the user's additions to an older tree, and of their edits.
type UserFiles struct {
	// Carried are in the new tree too.
	Carried []string
	// Replaced are not: a package has its own file there.
	Replaced []string
}

// Additions lists what the user has added to the tree in dir, of which this is the inventory.
func (i Inventory) Additions(dir string) ([]string, error) {
	if len(i.entries) == 0 {
		return nil, nil // Without an inventory, the user's files cannot be told from the rest.
	}
	found, err := list(dir)
	differences, _ := i.compare(found)
	return differences.Extra, err
}

// Carry links the additions of the older tree in fromDir into this one. Call it last before Finish. The files stay out
// of the inventory, so Verify still calls them extra.
func (b *Builder) Carry(ctx context.Context, fromDir string, additions []string) (UserFiles, error) {
	files := UserFiles{Replaced: b.edited}
	for _, name := range additions {
		info, err := os.Lstat(filepath.Join(fromDir, name))
		switch _, isTaken := b.Resolve(name); {
		case err != nil:
		case isTaken && !info.IsDir():
			files.Replaced = append(files.Replaced, name)
		case info.IsDir():
			if !isTaken {
				err = b.root.MkdirAll(name, info.Mode().Perm()|0o700)
			}
		default:
			err = b.carryFile(ctx, filepath.Join(fromDir, name), name, info)
			files.Carried = append(files.Carried, name)
		}
		if err != nil {
			return files, fault.Errorf("cannot keep your file %q: %w", filepath.Join(fromDir, name), err).
				Next("move it out of the toolchain, and run the command again")
		}
	}
	return files, nil
}

func (b *Builder) carryFile(ctx context.Context, old, name string, info os.FileInfo) error {
	if err := b.root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	err := os.Link(old, filepath.Join(b.root.Name(), name))
	if err == nil || !info.Mode().IsRegular() {
		return err
	}
	return b.copyFile(ctx, old, name, &content{Executable: info.Mode()&0o100 != 0})
}

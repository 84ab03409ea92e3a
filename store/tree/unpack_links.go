package tree

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
)

func (u *unpacker) symlink(name, text string) error {
	u.symlinks[name] = text
	at, keep, err := u.place(name)
	if !keep || err != nil {
		return err
	}
	destination, err := linkDestination(name, text)
	if err != nil {
		return err
	}
	// Where Place merges directories, a link between them would point at itself.
	if destination, keep, err = u.place(destination); !keep || err != nil || destination == at {
		return err
	}
	return u.add(&claim{pkg: u.Package, path: at, content: content{Kind: kindLink, Destination: rawName(destination)}})
}

func (u *unpacker) hardLink(name, originalName string) error {
	first, err := cleanArchivePath(originalName)
	if err != nil {
		return fmt.Errorf("the hard link to %q leads outside the prefix", originalName)
	}
	if text, ok := u.symlinks[first]; ok {
		return u.symlink(name, text)
	}
	first = cmp.Or(u.sameAs[first], first)
	original, ok := u.files[first]
	if !ok {
		return fmt.Errorf("it is a hard link to %q, which is no file of the package", originalName)
	}
	u.sameAs[name] = first
	at, keep, err := u.place(name)
	switch {
	case !keep || err != nil:
		return err
	case original == nil:
		u.orphans[first] = append(u.orphans[first], at)
		return nil
	default:
		return u.linkTo(original, at)
	}
}

func (u *unpacker) linkTo(original *claim, at string) error {
	c := &claim{pkg: u.Package, path: at, content: original.content}
	if err := u.add(c); err != nil {
		return err
	}
	return u.root.Link(original.at, c.at)
}

// adoptOrphans reads the archive again for data that was skipped before a hard link asked for it.
func (u *unpacker) adoptOrphans(ctx context.Context) error {
	if len(u.orphans) == 0 {
		return nil
	}
	if u.Reopen == nil {
		return errors.New("it has a hard link to a file that is left out")
	}
	payload, err := u.Reopen()
	if err != nil {
		return err
	}
	defer payload.Close()
	return walk(ctx, payload, func(ctx context.Context, name string, header *tar.Header, data io.Reader) error {
		places := u.orphans[name]
		if len(places) == 0 {
			return nil
		}
		delete(u.orphans, name)
		original, err := u.file(ctx, places[0], header, data)
		for _, at := range places[1:] {
			if err == nil {
				err = u.linkTo(original, at)
			}
		}
		return err
	})
}

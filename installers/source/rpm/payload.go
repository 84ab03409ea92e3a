package rpm

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/sassoftware/go-rpmutils"
	"github.com/sassoftware/go-rpmutils/cpio"
)

// payload presents a package's cpio archive as a tar archive.
//
// The two differ on hard links: cpio gives the content with a file's last name
// and tar with its first, so the earlier names are held back.
type payload struct {
	*cpioReader
	stream, file io.Closer
	held         map[inode][]string
	ready        []*tar.Header
}

func newPayload(header *rpmutils.RpmHeader, stream io.ReadCloser, file io.Closer) *payload {
	return &payload{cpioReader: newCPIOReader(stream, header), stream: stream, file: file, held: map[inode][]string{}}
}

func (p *payload) Close() error { return errors.Join(p.stream.Close(), p.file.Close()) }

func (p *payload) Next() (*tar.Header, error) {
	if len(p.ready) > 0 {
		link := p.ready[0]
		p.ready = p.ready[1:]
		return link, p.skipContent()
	}
	for {
		member, err := p.next()
		if errors.Is(err, io.EOF) && len(p.held) > 0 {
			return nil, errors.New("the archive lacks the content of a hard link")
		}
		if err != nil {
			return nil, err
		}
		if member.isRegular() && member.links > 1 {
			earlier := p.held[member.inode]
			if member.size == 0 && int64(len(earlier))+1 < member.links {
				p.held[member.inode] = append(earlier, member.name)
				continue
			}
			for _, name := range earlier {
				p.ready = append(p.ready, &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: member.name,
					Mode: member.permissions()})
			}
			delete(p.held, member.inode)
		}
		return p.describe(member)
	}
}

var tarTypes = map[int64]byte{
	cpio.S_ISREG: tar.TypeReg, cpio.S_ISDIR: tar.TypeDir, cpio.S_ISLNK: tar.TypeSymlink,
	cpio.S_ISCHR: tar.TypeChar, cpio.S_ISBLK: tar.TypeBlock, cpio.S_ISFIFO: tar.TypeFifo,
}

func (p *payload) describe(m member) (*tar.Header, error) {
	header := &tar.Header{Typeflag: tarTypes[m.kind()], Name: m.name, Mode: m.permissions(),
		ModTime: time.Unix(m.modified, 0)}
	switch header.Typeflag {
	case 0:
		return nil, fmt.Errorf("%q has the mode %o: %w", m.name, m.mode, fs.ErrInvalid)
	case tar.TypeReg:
		header.Size = m.size
	case tar.TypeSymlink:
		if m.size > maxPathLength {
			return nil, fmt.Errorf("the link %q has a destination of %d bytes", m.name, m.size)
		}
		destination, err := io.ReadAll(p)
		header.Linkname = string(destination)
		return header, err
	}
	return header, nil
}

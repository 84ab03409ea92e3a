package rpm

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"strings"
)

// checksum is a digest as repomd.xml, primary.xml and metalinks give it.
type checksum struct {
	Type  string `xml:"type,attr"`
	Value string `xml:",chardata"`
}

var hashes = map[string]func() hash.Hash{
	"md5": md5.New, "sha": sha1.New, "sha1": sha1.New,
	"sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
}

func (c checksum) digest() string { return strings.ToLower(strings.TrimSpace(c.Value)) }

// isStrong reports whether a signature over the checksum extends to the file.
// MD5 and SHA-1 only show that a download was not damaged.
func (c checksum) isStrong() bool {
	newHash := hashes[c.Type]
	return newHash != nil && newHash().Size() > sha1.Size
}

// sha256 is the digest if it is of the kind that the cache checks, else empty.
func (c checksum) sha256() string {
	if c.Type != "sha256" {
		return ""
	}
	return c.digest()
}

func (c checksum) check(content io.Reader) error {
	newHash := hashes[c.Type]
	if newHash == nil {
		return fmt.Errorf("its checksum is of the unknown type %q", c.Type)
	}
	sum := newHash()
	if _, err := io.Copy(sum, content); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); got != c.digest() {
		return fmt.Errorf("its %s is %s, and should be %s", c.Type, got, c.digest())
	}
	return nil
}

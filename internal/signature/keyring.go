// Package signature checks OpenPGP signatures on indexes and packages.
package signature

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// Keyring is a set of public keys, perhaps with several copies of one. The zero value is empty.
type Keyring struct {
	entities openpgp.EntityList
	// RefusesSHA1 makes a signature need a stronger hash. A ring that is made from this one does not inherit it.
	RefusesSHA1 bool
}

// The OpenPGP packet types that matter here.
const (
	tagSignature = 2
	tagSecretKey = 5
	tagPublicKey = 6
	tagUserID    = 13
)

// Parse reads keys, binary or in any number of armoured blocks. It skips keys
// that it cannot read, as a host's keyring may hold, and fails if none is left.
func Parse(data []byte) (Keyring, error) {
	packets, err := splitPackets(data)
	var keys []*bytes.Buffer
	for _, p := range packets {
		if p.Tag == tagPublicKey {
			keys = append(keys, new(bytes.Buffer))
		}
		if len(keys) > 0 {
			_ = p.Serialize(keys[len(keys)-1]) // A buffer takes everything.
		}
	}
	var ring Keyring
	for _, key := range keys {
		entity, keyErr := openpgp.ReadEntity(packet.NewReader(key))
		if keyErr == nil {
			ring.entities = append(ring.entities, entity)
		}
		err = cmp.Or(err, keyErr)
	}
	switch {
	case !ring.Empty():
		return ring, nil
	case err != nil:
		return ring, fmt.Errorf("it holds no OpenPGP public key that can be read: %w", err)
	default:
		return ring, errors.New("it holds no OpenPGP public key")
	}
}

// splitPackets returns the packets of binary or armoured data, up to any damage.
func splitPackets(data []byte) (packets []*packet.OpaquePacket, err error) {
	read := func(r io.Reader) {
		for reader := packet.NewOpaqueReader(r); ; {
			p, readErr := reader.Next()
			if readErr != nil {
				if !errors.Is(readErr, io.EOF) {
					err = readErr
				}
				return
			}
			packets = append(packets, p)
		}
	}
	const begin = "-----BEGIN PGP "
	blocks := strings.Split(string(data), begin)[1:]
	if len(blocks) == 0 {
		read(bytes.NewReader(data))
	}
	for _, block := range blocks {
		decoded, armorErr := armor.Decode(strings.NewReader(begin + unindent(block)))
		if armorErr != nil {
			err = armorErr
			continue
		}
		read(decoded.Body)
	}
	return packets, err
}

// unindent undoes what pasting a key into another file does to it.
func unindent(text string) string {
	var lines strings.Builder
	for line := range strings.Lines(text) {
		lines.WriteString(strings.TrimSpace(line) + "\n")
	}
	return lines.String()
}

// Merge returns the keys of all the rings.
func Merge(rings ...Keyring) Keyring {
	var merged Keyring
	for _, ring := range rings {
		merged.entities = append(merged.entities, ring.entities...)
	}
	return merged
}

// Empty reports whether the ring has no key.
func (k Keyring) Empty() bool { return len(k.entities) == 0 }

// Fingerprints lists the primary keys, in upper-case hex.
func (k Keyring) Fingerprints() []string {
	var all []string
	for _, entity := range k.entities {
		all = append(all, fingerprint(entity.PrimaryKey))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Only keeps the keys whose primary key has one of the fingerprints, with their subkeys.
func (k Keyring) Only(fingerprints ...string) Keyring {
	wanted := map[string]bool{}
	for _, text := range fingerprints {
		// apt's Signed-By may end a fingerprint with "!".
		wanted[strings.TrimSuffix(strings.TrimPrefix(strings.ToUpper(strings.Join(strings.Fields(text), "")), "0X"),
			"!")] = true
	}
	var kept Keyring
	for _, entity := range k.entities {
		if wanted[fingerprint(entity.PrimaryKey)] {
			kept.entities = append(kept.entities, entity)
		}
	}
	return kept
}

func fingerprint(key *packet.PublicKey) string { return fmt.Sprintf("%X", key.Fingerprint) }

// HoldsOnlyPublicKeys reports whether data is a keyring with no secret key, and with no owner's name that is private.
func HoldsOnlyPublicKeys(data []byte, isPrivate func(name string) bool) bool {
	packets, _ := splitPackets(data) // What is no keyring has no key.
	return slices.ContainsFunc(packets, func(p *packet.OpaquePacket) bool { return p.Tag == tagPublicKey }) &&
		!slices.ContainsFunc(packets, func(p *packet.OpaquePacket) bool {
			return p.Tag == tagSecretKey || p.Tag == tagUserID && isPrivate(string(p.Contents))
		})
}

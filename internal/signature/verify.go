package signature

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

var (
	// ErrUnknownKey means that no key of the ring made any of the signatures.
	ErrUnknownKey = errors.New("the signature is by an unknown key")
	// ErrExpired means that the key had expired when it signed. A newer copy of it may say otherwise.
	ErrExpired = errors.New("the signature was made after its key expired")
	// ErrRevoked means that the key's owner has withdrawn it.
	ErrRevoked = errors.New("the signature is by a revoked key")
	// ErrWeak means that the signature is good, but was made with a hash that the ring refuses.
	ErrWeak = errors.New("the signature was made with SHA-1, which is too weak")
	// ErrBad means that the data is not what was signed, or that the signature is unusable.
	ErrBad = errors.New("bad signature")
)

// maxSignatures bounds how often a file is hashed. Debian's indexes have three.
const maxSignatures = 16

// VerifyClear checks a clear-signed file, such as InRelease, and returns the signed text alone.
func (k Keyring) VerifyClear(data []byte) ([]byte, error) {
	block, _ := clearsign.Decode(data)
	if block == nil {
		return nil, fmt.Errorf("%w: the file is not signed, or is cut short", ErrBad)
	}
	signatures, err := io.ReadAll(block.ArmoredSignature.Body)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBad, err)
	}
	if err := k.VerifyDetached(bytes.NewReader(block.Bytes), signatures); err != nil {
		return nil, err
	}
	return block.Plaintext, nil
}

// VerifyDetached checks data against signatures, binary or armoured. One good one suffices.
//
// A key is judged as of the day that it signed, but by its newest
// self-signature, however late: AMD publishes its key with that one alone.
// Neither of the library's verifiers allows both, so the rules are in judge.
func (k Keyring) VerifyDetached(signed io.Reader, sig []byte) error {
	signatures := parseSignatures(sig)
	if len(signatures) == 0 {
		return fmt.Errorf("%w: there is no OpenPGP signature that can be read", ErrBad)
	}
	var attempts []attempt
	var hashes []io.Writer
	var unknown []string
	for _, signature := range signatures {
		copies := k.entities.KeysById(*signature.IssuerKeyId)
		if len(copies) == 0 {
			unknown = append(unknown, issuer(signature))
			continue
		}
		digest, err := signature.PrepareVerify()
		if err != nil {
			return fmt.Errorf("%w: %w", ErrBad, err)
		}
		attempts = append(attempts, attempt{signature, copies, digest})
		if signature.SigType == packet.SigTypeText {
			digest = openpgp.NewCanonicalTextHash(digest)
		}
		hashes = append(hashes, digest)
	}
	if len(attempts) == 0 {
		return fmt.Errorf("%w (%s)", ErrUnknownKey, strings.Join(unknown, ", "))
	}
	if _, err := io.Copy(io.MultiWriter(hashes...), signed); err != nil {
		return err
	}
	var err error
	for _, a := range slices.Backward(attempts) {
		if err = a.judge(); err == nil && k.RefusesSHA1 && a.digest.Size() <= crypto.SHA1.Size() {
			err = ErrWeak
		}
		if err == nil {
			break
		}
	}
	return err
}

// parsed is a signature, and the arithmetic that checks it.
type parsed struct {
	*packet.Signature
	verify func(*packet.PublicKey, hash.Hash) error
}

func parseSignatures(data []byte) []parsed {
	packets, _ := splitPackets(data) // Damage matters only if it leaves no good signature.
	var signatures []parsed
	for _, opaque := range packets {
		if opaque.Tag != tagSignature || len(signatures) == maxSignatures {
			continue
		}
		signature, ok := parseSignature(opaque)
		if ok && signature.IssuerKeyId != nil && signature.Hash != crypto.MD5 &&
			(signature.SigType == packet.SigTypeBinary || signature.SigType == packet.SigTypeText) {
			signatures = append(signatures, signature)
		}
	}
	return signatures
}

func parseSignature(opaque *packet.OpaquePacket) (parsed, bool) {
	if old, ok := parseVersion3(opaque.Contents); ok {
		return old, true
	}
	p, err := opaque.Parse()
	signature, ok := p.(*packet.Signature)
	return parsed{signature, func(key *packet.PublicKey, digest hash.Hash) error {
		return key.VerifySignature(digest, signature)
	}}, ok && err == nil
}

func issuer(signature parsed) string {
	if signature.IssuerFingerprint != nil {
		return fmt.Sprintf("%X", signature.IssuerFingerprint)
	}
	return fmt.Sprintf("%016X", *signature.IssuerKeyId)
}

// attempt is a signature, every copy of its key, and the hash of the data.
type attempt struct {
	signature parsed
	copies    []openpgp.Key
	digest    hash.Hash
}

func (a attempt) judge() error {
	key := a.copies[0].PublicKey
	name := fingerprint(a.copies[0].Entity.PrimaryKey)
	switch {
	case a.signature.verify(key, a.digest) != nil:
		return fmt.Errorf("%w: the data is not what the key %s signed", ErrBad, name)
	case slices.ContainsFunc(a.signature.Notations, func(n *packet.Notation) bool { return n.IsCritical }):
		return fmt.Errorf("%w: it has a critical notation that rocmup does not know", ErrBad)
	case hasLapsed(a.signature):
		return fmt.Errorf("%w: it has expired", ErrBad)
	case slices.ContainsFunc(a.copies, isRevoked):
		// Any copy counts: an older copy lacks the revocation.
		return fmt.Errorf("%w (%s)", ErrRevoked, name)
	}
	err := fmt.Errorf("%w: the key %s is not meant for signing", ErrBad, name)
	for _, held := range a.copies {
		primary, _ := held.Entity.PrimarySelfSignature()
		if primary == nil || !maySign(held) || !bytes.Equal(held.PublicKey.Fingerprint, key.Fingerprint) {
			continue
		}
		when := a.signature.CreationTime
		if !hadExpired(held.Entity.PrimaryKey, primary, when) && !hadExpired(held.PublicKey, held.SelfSignature, when) {
			return nil
		}
		err = fmt.Errorf("%w (key %s, signed on %s)", ErrExpired, name, when.UTC().Format(time.DateOnly))
	}
	return err
}

// isRevoked takes no account of dates or reasons: whoever stole a key can backdate a signature.
func isRevoked(key openpgp.Key) bool {
	return len(key.Revocations) > 0 || len(key.Entity.Revocations) > 0
}

// maySign allows an old primary key that has no flags. A subkey must have the
// flag, for only then has the library checked that it signed its binding in return.
func maySign(key openpgp.Key) bool {
	binding := key.SelfSignature
	return binding != nil && (binding.FlagsValid && binding.FlagSign || !binding.FlagsValid &&
		key.PublicKey == key.Entity.PrimaryKey)
}

func hadExpired(key *packet.PublicKey, binding *packet.Signature, when time.Time) bool {
	return outlived(key.CreationTime, binding.KeyLifetimeSecs, when) ||
		outlived(binding.CreationTime, binding.SigLifetimeSecs, when)
}

// hasLapsed accepts a signature from the future, which only shows that this machine's clock is behind.
func hasLapsed(signature parsed) bool {
	return outlived(signature.CreationTime, signature.SigLifetimeSecs, time.Now())
}

func outlived(start time.Time, seconds *uint32, when time.Time) bool {
	return seconds != nil && *seconds != 0 && when.After(start.Add(time.Duration(*seconds)*time.Second))
}

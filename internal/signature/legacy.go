package signature

import (
	"crypto"
	"crypto/rsa"
	"encoding/binary"
	"errors"
	"hash"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// parseVersion3 reads an RSA signature packet of version 3 (RFC 4880, 5.2.2).
// The library has dropped them, but the rpms of RHEL and SUSE still carry them.
func parseVersion3(body []byte) (parsed, bool) {
	const valueStart, idSHA1 = 21, 2
	if len(body) <= valueStart || body[0] != 3 || body[1] != 5 {
		return parsed{}, false
	}
	signedFields, value := body[2:7], body[valueStart:]
	keyID := binary.BigEndian.Uint64(body[7:])
	algorithm, known := openpgp.HashIdToHash(body[16])
	if body[16] == idSHA1 {
		algorithm, known = crypto.SHA1, true
	}
	if !known || !algorithm.Available() {
		return parsed{}, false
	}
	fields := &packet.Signature{
		Version:      3,
		SigType:      packet.SignatureType(body[2]),
		CreationTime: time.Unix(int64(binary.BigEndian.Uint32(body[3:])), 0),
		IssuerKeyId:  &keyID,
		Hash:         algorithm,
	}
	return parsed{fields, func(key *packet.PublicKey, digest hash.Hash) error {
		public, ok := key.PublicKey.(*rsa.PublicKey)
		if !ok || len(value) > public.Size() {
			return errors.New("it is no RSA signature of this key")
		}
		digest.Write(signedFields)
		// OpenPGP strips a number's leading zeros.
		padded := append(make([]byte, public.Size()-len(value)), value...)
		return rsa.VerifyPKCS1v15(public, algorithm, digest.Sum(nil), padded)
	}}, true
}

package fakerepo

import (
	"bytes"
	"io"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// Key is an OpenPGP key that signs.
type Key struct{ entity *openpgp.Entity }

// NewKey makes an Ed25519 key that never expires.
func NewKey() *Key {
	config := &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Time: func() time.Time { return epoch }}
	return &Key{must(openpgp.NewEntity("rocmup's tests", "", "", config))}
}

// Binary is the public key, as in a .gpg file.
func (k *Key) Binary() []byte {
	var out bytes.Buffer
	check(k.entity.Serialize(&out))
	return out.Bytes()
}

// Armored is the public key, as in an .asc file.
func (k *Key) Armored() []byte {
	return enclosed(k.Binary(),
		func(w io.Writer) (io.WriteCloser, error) { return armor.Encode(w, openpgp.PublicKeyType, nil) })
}

// ClearSign returns text with its signature, as in InRelease.
func (k *Key) ClearSign(text []byte) []byte {
	return enclosed(text,
		func(w io.Writer) (io.WriteCloser, error) { return clearsign.Encode(w, k.entity.PrivateKey, nil) })
}

// Sign returns an armoured signature of data, as in Release.gpg.
func (k *Key) Sign(data []byte) []byte {
	var out bytes.Buffer
	check(openpgp.ArmoredDetachSign(&out, k.entity, bytes.NewReader(data), nil))
	return append(out.Bytes(), '\n')
}

func enclosed(data []byte, encode func(io.Writer) (io.WriteCloser, error)) []byte {
	var out bytes.Buffer
	encoder := must(encode(&out))
	must(encoder.Write(data))
	check(encoder.Close())
	return append(out.Bytes(), '\n')
}

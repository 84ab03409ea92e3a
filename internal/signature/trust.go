package signature

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"rocmup/internal/fault"
	"rocmup/internal/fetch"
)

// Trust is whose signature a repository needs.
type Trust struct {
	// Keys are trusted as they are: the user's trusted_keys, or the host's keyring.
	Keys Keyring
	// Fingerprints pin the keys that may be taken from KeyURLs.
	Fingerprints, KeyURLs []string
	Client                *fetch.Client
}

// Verify calls check with more and more keys until it passes: those in Keys, then a
// pinned key from the cache, then one from the server, which may have renewed it.
// check must give the error of VerifyClear or VerifyDetached, wrapped or not.
func (t *Trust) Verify(ctx context.Context, check func(Keyring) error) error {
	switch err := t.verify(ctx, check); {
	case needsKey(err):
		return fault.Wrap(err).
			Next("if you trust that key, list a current copy of it under trusted_keys in config.toml")
	case errors.Is(err, ErrBad), errors.Is(err, ErrRevoked):
		return fault.Wrap(err).
			Next("the file may be damaged or forged: try again later, or use another server or mirror")
	case errors.Is(err, ErrWeak):
		return fault.Wrap(err).Next("apt refuses it too: ask the repository's maintainer to sign with SHA-256")
	default:
		return err
	}
}

func (t *Trust) verify(ctx context.Context, check func(Keyring) error) error {
	keys := t.Keys
	err := check(keys)
	if !needsKey(err) {
		return err
	}
	var found Keyring
	accept := func(data []byte) error {
		offered, err := Parse(data)
		if found = offered.Only(t.Fingerprints...); err == nil && found.Empty() {
			err = fmt.Errorf("its fingerprint is %s, not the pinned %s", strings.Join(offered.Fingerprints(), ", "),
				strings.Join(t.Fingerprints, " or "))
		}
		return err
	}
	for _, url := range t.KeyURLs {
		if t.Client.Kept(url, accept) {
			keys = Merge(keys, found)
			if err = check(keys); !needsKey(err) {
				return err
			}
		}
	}
	var keyErr error
	for _, url := range t.KeyURLs {
		_, fetchErr := t.Client.Document(ctx, url, func(data []byte) error {
			if err := accept(data); err != nil {
				return fmt.Errorf("cannot use the key at %q: %w", fetch.Redact(t.Client.Rewrite(url)), err)
			}
			return nil
		})
		if ctx.Err() != nil {
			return ctx.Err()
		} else if fetchErr != nil {
			keyErr = fetchErr
			continue
		}
		keys, keyErr = Merge(keys, found), nil
		if err = check(keys); !needsKey(err) {
			return err
		}
	}
	if keyErr != nil {
		// The key's error is not wrapped: its ErrNotFound would be taken for a missing index.
		return fmt.Errorf("%w; %s", err, keyErr.Error())
	}
	return err
}

func needsKey(err error) bool { return errors.Is(err, ErrUnknownKey) || errors.Is(err, ErrExpired) }

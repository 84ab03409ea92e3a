package amdrepo

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"rocmup/testkit"
)

// Key is a public key that signs repositories here, as published at some time.
type Key string

// The keys. None is AMD's, so a test has to trust them.
const (
	// RadeonKey was made in 2016 and renewed in 2025, after it had signed every index.
	// It holds only the newest self-signature.
	RadeonKey Key = "radeon"
	// ExpiredRadeonKey is the same key before the renewal. It expired in August
	// 2021, after it signed releases before 4.3 and before it signed the others.
	ExpiredRadeonKey Key = "radeon-expired"
	// RevokedRadeonKey is the same key, revoked.
	RevokedRadeonKey Key = "radeon-revoked"
	// CoreKey signs the amdrocm-* repositories, with a subkey.
	CoreKey Key = "core"
	// DistroKey signs DistroApt and DistroRPM.
	DistroKey Key = "distro"
	// TinyKey signs the Tiny repositories.
	TinyKey Key = "tiny"
)

// Path gives the key's armoured file.
func (k Key) Path(t testing.TB) string {
	t.Helper()
	if k == TinyKey {
		return filepath.Join(tinyKeyDir(t), "tiny.asc")
	}
	testkit.NeedTools(t, "gpg")
	return filepath.Join(workshop(t), string(k)+".asc")
}

var tinyKeyDir = testkit.Once("tiny-key", func(dir string) error {
	return os.WriteFile(filepath.Join(dir, "tiny.asc"), TinySigner.Armored(), 0o644)
})

// Fingerprint gives the fingerprint of the primary key.
func (k Key) Fingerprint(t testing.TB) string {
	t.Helper()
	listing, err := run(gpg(workshop(t), "", "--with-colons", "--show-keys", k.Path(t)))
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`fpr:+(\w+)`).FindStringSubmatch(listing)[1]
}

// gpg-agent, which these commands start, ends when its directory is removed.
const makeKeys = `
at() {
	day=$1; shift
	gpg --batch --quiet --pinentry-mode loopback --passphrase '' --faked-system-time "${day}T000000!" "$@"
}
fingerprint() { gpg --with-colons --list-keys "$1" | awk -F: '$1 == "fpr" { print $10; exit }'; }
publish() { gpg --armor --export-options export-minimal --export "$1" > "$2.asc"; }

at 20160801 --quick-generate-key radeon rsa2048 sign 2021-08-01
radeon=$(fingerprint radeon)
publish radeon radeon-expired
at 20210701 --quick-set-expire "$radeon" never
cp gnupg/pubring.kbx signing.kbx
at 20250822 --quick-set-expire "$radeon" never
publish radeon radeon
sed 's/^:-----/-----/' "gnupg/openpgp-revocs.d/$radeon.rev" | gpg --batch --quiet --import
publish radeon radeon-revoked
cp signing.kbx gnupg/pubring.kbx

at 20240101 --quick-generate-key core rsa2048 cert never
at 20240101 --quick-add-key "$(fingerprint core)" rsa2048 sign never
publish core core

at 20240101 --quick-generate-key distro rsa2048 sign never
publish distro distro
`

// workshop holds the keys, the compiled files and the repositories.
var workshop = testkit.Once("amdrepo", func(dir string) error {
	if err := os.Mkdir(filepath.Join(dir, "gnupg"), 0o700); err != nil {
		return err
	}
	script := exec.Command("sh", "-ec", makeKeys)
	script.Dir, script.Env = dir, append(os.Environ(), "GNUPGHOME="+filepath.Join(dir, "gnupg"))
	_, err := run(script)
	return err
})

// signer is a key, and the day on which it signs.
type signer struct {
	key Key
	day string
}

func radeonSigner(r release) signer { return signer{RadeonKey, r.by("20200301", "4.3", "20240601")} }

func (s signer) flags() []string {
	return []string{"--faked-system-time", s.day + "T000000!", "--local-user", string(s.key)}
}

func gpg(workshop, dir string, args ...string) *exec.Cmd {
	return command(dir, "gpg", append([]string{"--homedir", filepath.Join(workshop, "gnupg"), "--batch"}, args...)...)
}

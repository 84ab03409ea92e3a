// Package config reads the home's config.toml.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"rocmup/internal/fault"
	"rocmup/internal/fetch"
	"rocmup/internal/tomlfile"
)

// Config holds the settings. Its paths are absolute.
type Config struct {
	// LibraryPath says whether a shell's LD_LIBRARY_PATH follows the toolchain.
	LibraryPath bool `toml:"library_path"`
	// TrustedKeys are accepted beside the keys that the manifest pins.
	TrustedKeys []string `toml:"trusted_keys"`
	// Manifests are laid over the embedded manifest, in order.
	Manifests []string `toml:"manifests"`
	// Mirrors maps a URL prefix to its replacement.
	Mirrors  map[string]string `toml:"mirrors"`
	Timeouts fetch.Timeouts    `toml:"timeouts"`
}

// Load reads the settings at path. Without a file they are the defaults. So they are, after a warning, if the file is
// another user's secret, as it may be in a shared home.
func Load(path string, warn func(format string, args ...any)) (Config, error) {
	config := Config{LibraryPath: true}
	text, err := tomlfile.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return config, nil
	}
	if errors.Is(err, fs.ErrPermission) && isAnotherUsers(path) {
		warn("warning: %v", fault.Errorf("using the default settings, since you may not read %s", path).
			Next("ask its owner to move any logins to ~/.netrc, and to make it readable"))
		return config, nil
	}
	if err != nil {
		return Config{}, err
	}
	if err := tomlfile.DecodeText(path, text, &config); err != nil {
		return Config{}, cmp.Or(checkPlaces(path, text), err)
	}
	for _, prefix := range slices.Sorted(maps.Keys(config.Mirrors)) {
		if config.Mirrors[prefix], err = mirrorURL(prefix, config.Mirrors[prefix]); err != nil {
			return Config{}, cmp.Or(checkPlaces(path, text), tomlfile.At(path, tomlfile.Line(text, "mirrors", prefix), err))
		}
	}
	for _, paths := range [][]string{config.TrustedKeys, config.Manifests} {
		for i := range paths {
			if paths[i], err = absolute(paths[i], filepath.Dir(path)); err != nil {
				return Config{}, fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	return config, nil
}

func isAnotherUsers(path string) bool {
	var file syscall.Stat_t
	return syscall.Stat(path, &file) == nil && int(file.Uid) != os.Geteuid()
}

// checkPlaces explains a setting that was added at the end of the file, and so fell into its last table.
func checkPlaces(path, text string) error {
	last := "mirrors"
	if tomlfile.Line(text, "timeouts") > tomlfile.Line(text, last) || !strings.Contains(text, "[mirrors]") {
		last = "timeouts"
	}
	for _, key := range []string{"library_path", "trusted_keys", "manifests"} {
		if line := tomlfile.Line(text, last, key); line > tomlfile.Line(text, last) && strings.Contains(text, "["+last+"]") {
			return tomlfile.At(path, line, fmt.Errorf("%q is under [%s]; move it above that line", key, last))
		}
	}
	return nil
}

// mirrorURL checks one mirror. Its errors leave the URLs out: they may hold a password.
func mirrorURL(prefix, replacement string) (string, error) {
	switch replacement = strings.TrimSpace(replacement); {
	case !isURL(prefix):
		return "", errors.New("a key under [mirrors] is the start of a URL, such as \"https://repo.radeon.com\"")
	case filepath.IsAbs(replacement):
		return (&url.URL{Scheme: "file", Path: replacement}).String(), nil
	case !isURL(replacement):
		return "", errors.New("a mirror is a URL that starts with https://, http:// or file://")
	}
	return replacement, nil
}

func isURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil {
		return false
	}
	return parsed.Scheme == "file" || (parsed.Scheme == "https" || parsed.Scheme == "http") && parsed.Host != ""
}

func absolute(path, dir string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		userHome, err := os.UserHomeDir()
		return filepath.Join(userHome, rest), err
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Abs(path)
}

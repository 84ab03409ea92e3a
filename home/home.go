// Package home locates rocmup's directory and reads the state in it. It takes
// no lock and writes nothing, so shims can use it; changes go through store.
package home

import (
	"path/filepath"
	"strconv"
	"strings"

	"rocmup/internal/fault"
)

// The entries of a home that both readers and the store know by name.
const (
	// StateLink leads to the generation in force.
	StateLink = "state"
	// StateName is the file that describes a generation.
	StateName = "state.json"
	// DetailsDir, in a generation, has a file for each toolchain.
	DetailsDir = "details"
	// CacheDir is the cache, unless ROCMUP_CACHE moves it.
	CacheDir = "cache"
	// GenerationsDir holds a directory for each generation.
	GenerationsDir = "generations"
	// TreesDir holds the unpacked releases.
	TreesDir = "trees"
	// ToolchainsDir, ShimsDir, OpenCLDir and CurrentLink lie in each
	// generation. At the top of the home they are links through StateLink.
	ToolchainsDir = "toolchains"
	ShimsDir      = "shims"
	OpenCLDir     = "opencl"
	CurrentLink   = "current"
	// MovedDir, in OpenCLDir, holds ICD files that name no directory. They serve
	// while a home is not where its generation was written.
	MovedDir = ".moved"
)

// Home is where rocmup keeps everything.
type Home struct {
	// Dir is $ROCMUP_HOME, absolute.
	Dir string
	// Cache holds indexes and packages. Homes may share it.
	Cache string
	// UserState holds this user's own default where Dir is not writable.
	UserState string
}

// Locate finds the home from the variables that getenv gives, and refuses one
// that ROCm cannot work under.
func Locate(getenv func(string) string) (Home, error) {
	xdg := func(variable, fallback string) string {
		if dir := getenv(variable); filepath.IsAbs(dir) {
			return filepath.Join(dir, "rocmup")
		}
		if userHome := getenv("HOME"); userHome != "" {
			return filepath.Join(userHome, fallback, "rocmup")
		}
		return ""
	}
	dir := getenv("ROCMUP_HOME")
	if dir == "" {
		dir = xdg("XDG_DATA_HOME", ".local/share")
	}
	if dir == "" {
		return Home{}, fault.Errorf("cannot find rocmup's home: neither HOME nor ROCMUP_HOME is set").
			Next("run: export ROCMUP_HOME=/some/directory")
	}
	if strings.HasPrefix(dir, "~") {
		return Home{}, unusableDir(dir, "no shell has expanded its ~")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Home{}, err
	}
	if err := CheckDir(dir); err != nil {
		return Home{}, err
	}
	cache := filepath.Join(dir, CacheDir)
	if moved := getenv("ROCMUP_CACHE"); moved != "" {
		if cache, err = filepath.Abs(moved); err != nil {
			return Home{}, err
		}
	}
	return Home{Dir: dir, Cache: cache, UserState: xdg("XDG_STATE_HOME", ".local/state")}, nil
}

// Bin holds rocmup and rocmup-shim.
func (h Home) Bin() string { return filepath.Join(h.Dir, "bin") }

// Shims holds one link to rocmup-shim for each command of any toolchain.
func (h Home) Shims() string { return filepath.Join(h.Dir, ShimsDir) }

// Config is the path of config.toml.
func (h Home) Config() string { return filepath.Join(h.Dir, "config.toml") }

// Prefix is the link that leads to the named toolchain.
func (h Home) Prefix(name string) string { return filepath.Join(h.Dir, ToolchainsDir, name) }

// Tree is the directory of a committed tree.
func (h Home) Tree(id string) string { return filepath.Join(h.Dir, TreesDir, id) }

// Trees lists the directories of the committed trees.
func (h Home) Trees() []string {
	dirs, _ := filepath.Glob(h.Tree("[^.]*")) // CheckDir allows no pattern in a home's path.
	return dirs
}

// OpenCLVendors holds the ICD files that go with the named toolchain.
func (h Home) OpenCLVendors(name string) string { return filepath.Join(h.Dir, OpenCLDir, name) }

// StateFile describes the generation in force.
func (h Home) StateFile() string { return filepath.Join(h.Dir, StateLink, StateName) }

// Details is a file that exists while the named toolchain is installed, unless the state is of format 1.
func (h Home) Details(name string) string { return filepath.Join(h.Dir, StateLink, detailsFile(name)) }

// GenerationPath is a generation's directory, from the top of the home.
func GenerationPath(number int) string { return filepath.Join(GenerationsDir, strconv.Itoa(number)) }

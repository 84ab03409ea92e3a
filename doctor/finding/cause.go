// Package finding holds the catalogue of causes, the findings that are made from it, and their fixes.
package finding

import (
	"embed"
	"fmt"
	"io/fs"
	"sync"

	"github.com/BurntSushi/toml"
)

// Key names a cause in the catalogue. A key such as driver/blacklisted is a case of the key driver.
type Key string

// Cause is an entry of the catalogue. In its texts, {1} is the subject and {2} and so on are further words.
type Cause struct {
	// ID is the public name, on which scripts match.
	ID       string `toml:"id"`
	Severity string `toml:"severity"`
	Summary  string `toml:"summary"`
	Evidence string `toml:"evidence"`
	// Fix is a template for Shell.
	Fix string `toml:"fix"`
}

//go:embed causes/*.toml
var files embed.FS

// Catalogue holds every file in causes/.
var Catalogue = sync.OnceValue(func() (causes map[Key]Cause) {
	// The files are part of the program, and every test of the doctor reads them.
	names, _ := fs.Glob(files, "causes/*.toml")
	for _, name := range names {
		if meta, err := toml.DecodeFS(files, name, &causes); err != nil || len(meta.Undecoded()) > 0 {
			panic(fmt.Sprint(name, err, meta.Undecoded()))
		}
	}
	return causes
})

// Observation is a cause that was seen in a program as it ran.
type Observation struct {
	Cause Key
	// Words fill the cause's texts.
	Words []any
	// Evidence is added to the cause's own, and Fix, if set, replaces its fix.
	Evidence string
	Fix      Fix
}

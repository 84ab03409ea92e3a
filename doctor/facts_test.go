package doctor

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"testing"

	"rocmup/machine/host"
)

// A check gets only *facts, so it cannot read a machine unless it is handed one or opens one.
func TestChecksCannotReadTheMachine(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var walk func(reflect.Type, string)
	walk = func(typ reflect.Type, path string) {
		switch kind := typ.Kind(); {
		case seen[typ]:
		case typ == reflect.TypeFor[host.Machine]() || kind == reflect.Func:
			t.Errorf("%s is a %s", path, typ)
		case kind == reflect.Struct:
			seen[typ] = true
			for field := range typ.Fields() {
				walk(field.Type, path+"."+field.Name)
			}
		case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map:
			walk(typ.Elem(), path)
		}
	}
	walk(reflect.TypeFor[facts](), "facts")

	reads := regexp.MustCompile(
		`\b(os|exec|recording)\.[A-Z]|host\.(Local|Open)\(|loader\.(File|New)\b|\.Read\w*\(|\bgatherer\b`)
	mayRead := regexp.MustCompile(`^(gather|probe)|^(doctor|gates|record|choose)\.go$|_test\.go$`)
	files, _ := filepath.Glob("*.go")
	for _, name := range slices.DeleteFunc(files, mayRead.MatchString) {
		source, err := os.ReadFile(name)
		if code := regexp.MustCompile(`//.*`).ReplaceAll(source, nil); err != nil || reads.Match(code) {
			t.Errorf("%s has %s (%v)", name, reads.Find(code), err)
		}
	}
}

package elfedit

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rocmup/testkit"
)

// The real loader, linker and readelf judge the edited files.
func shell(t *testing.T, dir, script string) string {
	t.Helper()
	testkit.NeedTools(t, "cc", "readelf")
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = dir, []string{"PATH=/usr/bin:/bin"}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func edit(t *testing.T, path string, change func(*File)) {
	t.Helper()
	contents, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	f, err := Open(bytes.NewReader(contents), int64(len(contents)))
	if err != nil {
		t.Fatal(err)
	}
	change(f)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(f.Save(file), file.Close()); err != nil {
		t.Fatal(err)
	}
}

const sources = `mkdir bin lib deep
	echo 'const char *deep(void) { return "deep"; }' >deep.c
	echo 'const char *deep(void); static char big[1 << 29]; const char *middle(int i) { return big[i]++ ? 0 : deep(); }' >middle.c
	echo 'int puts(const char *); const char *middle(int); int main(void) { puts(middle(99999)); puts("/usr/x"); }' >main.c
	cc -shared -fPIC deep.c -o deep/libdeep.so
`

func TestEditedFilesLoadLinkAndSurviveStripping(t *testing.T) {
	testkit.NeedTools(t, "strip", "objcopy", "llvm-strip", "ld.gold", "ld.lld")
	for name, flags := range map[string]string{
		"no search path":          "",
		"a fixed address":         "-no-pie",
		"a RUNPATH":               "-Wl,--enable-new-dtags,-rpath,/nowhere",
		"an RPATH":                "-Wl,--disable-new-dtags,-rpath,/nowhere",
		"debug sections":          "-g3",
		"stripped, and -O":        "-s -O2 -Wl,-z,now",
		"no notes":                "-Wl,--build-id=none,--hash-style=sysv",
		"an old layout":           "-Wl,-z,noseparate-code,-z,max-page-size=0x200000,--spare-dynamic-tags=1",
		"a hole, as kpack leaves": "-Wl,-Tdata=0x20000000",
		"gold":                    "-fuse-ld=gold",
		"lld":                     "-fuse-ld=lld -Wl,-z,now",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			shell(t, dir, sources+`cc `+flags+` -shared -fPIC middle.c -Ldeep -ldeep -o lib/libmiddle.so
				cc `+flags+` main.c -Llib -lmiddle -Wl,-rpath-link,deep -o bin/main
				! bin/main`)
			const notes = "readelf -n bin/main lib/libmiddle.so; "
			before := shell(t, dir, notes)
			edit(t, filepath.Join(dir, "bin/main"), func(f *File) { f.SetSearchPath(elf.DT_RUNPATH, []string{"$ORIGIN/../lib"}) })
			// A file can be edited again.
			for _, dirs := range [][]string{{"$ORIGIN"}, {"$ORIGIN", "$ORIGIN/../deep"}} {
				edit(t, filepath.Join(dir, "lib/libmiddle.so"), func(f *File) { f.SetSearchPath(elf.DT_RPATH, dirs) })
			}
			if after := shell(t, dir, notes); after != before {
				t.Errorf("the notes were:\n%s\nand are:\n%s", before, after)
			}
			if large := shell(t, dir, "find bin lib -size +3M"); large != "" {
				t.Errorf("uninitialised data was written to %s", large)
			}
			for _, tool := range []string{"true", "strip", "strip -g", "objcopy", "llvm-strip"} {
				// The linker follows the library's new search path too.
				got := shell(t, dir, `rm -rf copy; mkdir copy; cp -r bin lib deep copy; cd copy
					`+tool+` bin/main; `+tool+` lib/libmiddle.so
					bin/main; cc ../main.c -Llib -lmiddle -o other; readelf -d lib/libmiddle.so; readelf -aW bin/main >/dev/null`)
				if !strings.HasPrefix(got, "deep\n/usr/x\n") || strings.Contains(got, "RUNPATH") ||
					!strings.Contains(got, "rpath: [$ORIGIN:$ORIGIN/../deep]") || strings.Contains(got, "readelf:") {
					t.Errorf("after %s, got:\n%s", tool, got)
				}
			}
		})
	}
}

func TestFilesWithoutSections(t *testing.T) {
	testkit.NeedTools(t, "llvm-strip")
	dir := t.TempDir()
	shell(t, dir, sources+`cc -shared -fPIC middle.c -Ldeep -ldeep -o lib/libmiddle.so
		cc main.c -Llib -lmiddle -Wl,-rpath-link,deep -o bin/main; llvm-strip --strip-sections bin/main lib/libmiddle.so`)
	for _, name := range []string{"bin/main", "lib/libmiddle.so", "lib/libmiddle.so"} {
		edit(t, filepath.Join(dir, name), func(f *File) {
			f.SetSearchPath(elf.DT_RPATH, []string{"$ORIGIN/../lib", "$ORIGIN/../deep"})
		})
	}
	if got := shell(t, dir, "bin/main; find lib -size +3M"); got != "deep\n/usr/x\n" {
		t.Errorf("got %q", got)
	}
}

// A recent patchelf adds a segment that holds the strings and the table of sections.
func TestATableOfSectionsInTheLastSegmentSurvives(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, sources+`cc -shared -fPIC middle.c -Ldeep -ldeep -o lib/libmiddle.so`)
	path := filepath.Join(dir, "lib/libmiddle.so")
	edit(t, path, func(f *File) { f.SetSearchPath(elf.DT_RUNPATH, []string{"/nowhere"}) })
	edit(t, path, func(f *File) {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		last := &f.segments[len(f.segments)-1]
		place := extentOf(*last)
		f.header.Shoff = place.grow(binary.Size(f.sections), 8).offset
		place.describe(last)
		if err := errors.Join(write(file, f.header.Shoff, f.sections), file.Close()); err != nil {
			t.Fatal(err)
		}
		f.size = place.offset + place.size
		f.SetSearchPath(elf.DT_RPATH, []string{strings.Repeat("/long", 1000), "$ORIGIN/../deep"})
	})
	if got := shell(t, dir, "cc main.c -Llib -lmiddle -o main; LD_LIBRARY_PATH=lib ./main"); got != "deep\n/usr/x\n" {
		t.Errorf("got %q", got)
	}
}

func TestReplaceString(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir,
		`echo 'int puts(const char *); int main(void) { puts("/usr/x"); puts("/usr/xy"); }' | cc -O2 -fPIE -pie -xc - -o main`)
	edit(t, filepath.Join(dir, "main"), func(f *File) {
		for old, want := range map[string]bool{"/usr/x": true, "/usr/absent": false} {
			if found, err := f.ReplaceString(old, "/a/much/longer/path"); found != want || err != nil {
				t.Errorf("for %s got %v, %v", old, found, err)
			}
		}
	})
	if got := shell(t, dir, "./main"); got != "/a/much/longer/path\n/usr/xy\n" {
		t.Errorf("got %q", got)
	}
}

type discard struct{}

func (discard) WriteAt(data []byte, _ int64) (int, error) { return len(data), nil }

func (discard) Truncate(int64) error { return nil }

func FuzzEdit(f *testing.F) {
	program, err := os.ReadFile("/bin/true")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(program)
	f.Add(program[:len(program)/2])
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Open(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			if !errors.Is(err, ErrUnsupported) {
				t.Fatalf("got %v", err)
			}
			return
		}
		file.SetSearchPath(elf.DT_RPATH, []string{"$ORIGIN"})
		if err := file.Save(discard{}); err != nil {
			t.Fatal(err)
		}
	})
}

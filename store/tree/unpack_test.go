package tree

import (
	"archive/tar"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/internal/fault"
	"rocmup/testkit/fakerepo"
)

// eachOrder builds the packages in both orders, which must make no difference.
func eachOrder(t *testing.T, packages []pkg, check func(root string, err error)) {
	for range 2 {
		outer := t.TempDir()
		root := filepath.Join(outer, "tree")
		check(root, build(root, packages...))
		if beside, _ := os.ReadDir(outer); len(beside) != 1 {
			t.Errorf("wrote outside the tree: %v", beside)
		}
		slices.Reverse(packages)
	}
}

func TestUnpacks(t *testing.T) {
	for name, test := range map[string]struct {
		packages []pkg
		want     listing
	}{
		"names and modes": {
			[]pkg{newPkg("a", dir("."), dir("./usr"), dir("usr/empty"), file("/usr/bin/su", "x").WithMode(0o6777),
				file("usr/\xe9 \"\n", "y").WithMode(0), file("etc/z", "z"))},
			listing{"empty": "dir", "bin/su": "program x", "\xe9 \"\n": "file y"}},
		"links are placed and made relative": {
			[]pkg{newPkg("a", link("usr/sbin/lsmod", "/bin/kmod"), link("lib/a", "../usr/lib/b"),
				link("usr/lib/top", ".."), link("usr/lib/cc", "/etc/alternatives/cc"))},
			listing{"sbin/lsmod": "link ../bin/kmod", "lib/a": "link b", "lib/top": "link .."}},
		"a chain of links cannot climb": {
			[]pkg{newPkg("a", link("a/b/up", "../.."), link("a/b/out", "up/../x"))},
			listing{"a/b/up": "link ../..", "a/b/out": "link x"}},
		"merged directories": {
			[]pkg{newPkg("a", link("lib/x", "/usr/lib/x"), file("usr/lib/x", "x")), newPkg("b", link("lib", "usr/lib"))},
			listing{"lib/x": "file x"}},
		"hard links": {
			[]pkg{newPkg("a", file("./a", "x"), hardLink("b", "./a"), file("etc/c", "y"), hardLink("etc/d", "etc/c"),
				hardLink("e", "etc/d"), hardLink("f", "etc/c"))},
			listing{"a": "file x", "b": "file x", "e": "file y", "f": "file y"}},
		"the same twice": {
			[]pkg{newPkg("a", file("x", "x"), link("l", "x")),
				newPkg("b", file("x", "x").WithMode(0o755), link("l", "/usr/x"))},
			listing{"x": "program x", "l": "link x"}},
		"one replaces another": {
			[]pkg{newPkg("a", file("x", "old"), link("y", "x"), file("z", "old")),
				newPkg("b", file("x", "new"), file("y", "new"), link("z", "x")).replacing("a")},
			listing{"x": "file new", "y": "file new", "z": "link x"}},
		"a directory is another's link": {
			[]pkg{
				newPkg("a", link("llvm", "lib/llvm"), file("lib/llvm/bin/clang", "c"), link("lib/llvm/inc", "include")),
				newPkg("b", dir("llvm"), file("llvm/bin/flang", "f"), link("llvm/bin/fc", "flang"),
					link("llvm/bin/clang", "../../lib/llvm/bin/clang"), link("llvm/inc/x", "/x"))},
			listing{"llvm": "link lib/llvm", "lib/llvm/bin/clang": "file c", "lib/llvm/bin/flang": "file f",
				"lib/llvm/bin/fc": "link ../../../llvm/bin/flang",
				"lib/llvm/inc":    "link include", "lib/llvm/include/x": "link ../../../x"}},
	} {
		t.Run(name, func(t *testing.T) {
			eachOrder(t, test.packages, func(root string, err error) {
				must(t, err)
				wantTree(t, root, test.want)
			})
		})
	}
}

func TestRefuses(t *testing.T) {
	one := func(entries ...fakerepo.Entry) []pkg { return []pkg{newPkg("a", entries...)} }
	cut := newPkg("a", file("x", strings.Repeat("x", 2000)))
	cut.data = cut.data[:1500]
	for says, packages := range map[string][]pkg{
		`"../x": its path has ".."`:          one(file("../x", "x")),
		`"etc/../../x": its path has ".."`:   one(file("etc/../../x", "x")),
		`link to "../../x" leads outside`:    one(link("a/l", "../../x")),
		`link to "/../x" leads outside`:      one(link("l", "/../x")),
		`hard link to "../x" leads outside`:  one(hardLink("l", "../x")),
		`hard link to "x", which is no file`: one(hardLink("l", "x")),
		`"l/x" lies under the link "l"`:      one(link("l", "/etc"), file("l/x", "x")),
		`"l/d" lies under the link "l"`:      one(dir("l/d"), link("l", "d")),
		`"etc/null": it is a device`:         one(fakerepo.Special("etc/null", tar.TypeChar)),
		`"pipe": it is a device or a FIFO`:   one(fakerepo.Special("pipe", tar.TypeFifo)),
		`kept for rocmup's own records`:      one(file("usr/.rocmup/inventory.jsonl", "x")),
		`would replace the prefix`:           one(file("usr", "x")),
		`a has "x" twice`:                    one(file("x", "1"), file("usr/x", "2")),
		`over the limit of 4096 bytes`:       one(file(strings.Repeat("d", 5000), "x")),
		`or 128 directories`:                 one(file(strings.Repeat("d/", 129)+"x", "x")),
		`"x": unexpected EOF`:                {cut},
		`a and b conflict: both have "x"`:    {newPkg("a", file("x", "1")), newPkg("b", file("x", "2"))},
		`a and b conflict: both have "l"`:    {newPkg("a", link("l", "x")), newPkg("b", link("l", "y"))},
		`a and b conflict: both have "d"`:    {newPkg("a", file("d", "1")), newPkg("b", file("d/x", "2"))},
		`a and b conflict: both have "lib/x"`: {newPkg("a", link("lib64", "lib"), file("lib/x", "1")),
			newPkg("b", file("lib64/x", "2"))},
		`form a loop`:           {newPkg("a", link("p", "q"), link("q", "p")), newPkg("b", file("p/x", "x"))},
		`prefix or its records`: {newPkg("a", link("top", ".")), newPkg("b", file("top/.rocmup/x", "x"))},
	} {
		t.Run(says, func(t *testing.T) {
			eachOrder(t, packages, func(_ string, err error) {
				if err == nil || !strings.Contains(fault.Text(err), says) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestRefusesPastALimitBeforeReadingData(t *testing.T) {
	for says, test := range map[string]struct {
		size, declared int64
		used           usage
	}{
		"32 GiB for one file":      {size: maxFileSize + 1},
		"declared size of 1.0 kB":  {size: 200 << 20, declared: 1000},
		"limit of 256 GiB":         {size: 2, used: usage{bytes: maxTreeSize - 1}},
		"limit of 500000 files":    {used: usage{entries: maxEntries}},
		"names are over the limit": {used: usage{nameBytes: maxNameBytes}},
	} {
		var headerOnly bytes.Buffer
		b, err := NewBuilder(t.TempDir())
		must(t, err, tar.NewWriter(&headerOnly).WriteHeader(&tar.Header{Name: "etc/skipped", Size: test.size}))
		b.usage = test.used
		source := pkg{name: "a", data: headerOnly.Bytes()}.source()
		source.DeclaredSize = test.declared
		if err := b.Unpack(t.Context(), source); err == nil || !strings.Contains(fault.Text(err), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

// FuzzPackages reads three bytes as an entry of one of three packages, over so few names that they collide.
func FuzzPackages(f *testing.F) {
	names := []string{"a", "b", "a/a", "a/b", "b/a", "b/b", "a/a/a", "a/b/a", "usr/a", "usr/b/a", "usr", "etc/a", ".",
		"..", "../..", "../b", "/a", "/b/a"}
	f.Add([]byte{1, 0, 1, 4, 2, 0, 9, 3, 17, 8, 5, 1})
	f.Add([]byte{1, 2, 13, 5, 7, 14, 0, 1, 0, 3, 4, 1})
	f.Fuzz(func(t *testing.T, plan []byte) {
		var entries [3][]fakerepo.Entry
		for step := range slices.Chunk(plan[:min(len(plan)/3, 12)*3], 3) {
			name, other := names[int(step[1])%12], names[int(step[2])%len(names)]
			owner := step[0] / 4 % 3
			entries[owner] = append(entries[owner], []fakerepo.Entry{file(name, fmt.Sprint(step[2]%2)),
				link(name, other), dir(name), hardLink(name, other)}[step[0]%4])
		}
		var results []listing
		eachOrder(t, []pkg{newPkg("a", entries[0]...), newPkg("b", entries[1]...), newPkg("c", entries[2]...).
			replacing("a")}, func(root string, err error) {
			if err != nil {
				if strings.Contains(fault.Text(err), "check the disk") {
					t.Errorf("the packages' fault is blamed on the disk: %v", err)
				}
				results = append(results, nil)
				return
			}
			found := describe(t, root)
			results = append(results, found)
			wantTree(t, root, found)
			for name := range found {
				if real, err := filepath.EvalSymlinks(filepath.Join(root, name)); err == nil &&
					!strings.HasPrefix(real+"/", root+"/") {
					t.Errorf("%s leads to %s", name, real)
				}
			}
		})
		if diff := cmp.Diff(results[0], results[1]); diff != "" {
			t.Errorf("the order matters:\n%s", diff)
		}
	})
}

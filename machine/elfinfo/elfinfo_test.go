package elfinfo

import (
	"debug/elf"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"rocmup/testkit/fakeelf"
)

var sample = fakeelf.File{
	Soname: "liba.so.1", Needed: []string{"libb.so", "libc.so.6"}, RPath: "/old", RunPath: "$ORIGIN:/new",
	ExecutableStack: true,
	Defines:         []string{"A_1", "A_2"},
	Requires:        map[string][]string{"libb.so": {"B_1"}, "libc.so.6": {"GLIBC_2.2.5", "GLIBC_2.34"}},
}

func TestRead(t *testing.T) {
	got, err := Read(strings.NewReader(sample.String()))
	want := &Object{Soname: "liba.so.1", Needed: sample.Needed, RunPath: []string{"$ORIGIN", "/new"},
		ExecutableStack: true, Defines: sample.Defines, Requires: sample.Requires}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if got, err := Read(strings.NewReader(fakeelf.File{Machine: elf.EM_AARCH64}.String())); err != nil || !got.Foreign {
		t.Errorf("a file for another processor gives %+v, %v", got, err)
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	whole := sample.String()
	for size := range len(whole) {
		want := ErrDamaged
		if size < len(elf.ELFMAG) {
			want = ErrNotELF
		}
		if _, err := Read(strings.NewReader(whole[:size])); !errors.Is(err, want) {
			t.Fatalf("%d bytes of %d give %v, want %v", size, len(whole), err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample.String())
	f.Fuzz(func(t *testing.T, data string) {
		if object, err := Read(strings.NewReader(data)); (object == nil) == (err == nil) {
			t.Errorf("got both or neither of %v and %v", object, err)
		}
	})
}

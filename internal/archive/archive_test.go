package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"rocmup/testkit"
	"rocmup/testkit/fakerepo"
)

var compressions = []fakerepo.Compression{fakerepo.Plain, fakerepo.Gzip, fakerepo.XZ, fakerepo.Zstd, fakerepo.Bzip2}

// readDeb lists a deb's files as name=content.
func readDeb(t testing.TB, deb []byte) (string, error) {
	path := filepath.Join(t.TempDir(), "a.deb")
	if err := os.WriteFile(path, deb, 0o644); err != nil {
		t.Fatal(err)
	}
	payload, err := OpenDeb(path)
	if err != nil {
		return "", err
	}
	defer payload.Close()
	var listing strings.Builder
	for range 100 {
		header, err := payload.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return "", err
		}
		data, err := io.ReadAll(io.LimitReader(payload, 1<<20))
		if err != nil {
			return "", err
		}
		if fmt.Fprintf(&listing, "%s=%s ", header.Name, data); header.Size > 1<<20 {
			break
		}
	}
	return listing.String(), nil
}

func TestReadsEveryCompressionAndNoticesEveryCut(t *testing.T) {
	testkit.NeedTools(t, "bzip2")
	for _, compression := range compressions {
		data := fakerepo.Tar(compression, fakerepo.File("a", "one"), fakerepo.File("b", "two"))
		// The member's name says "plain" for all: the content decides.
		deb := fakerepo.Package{Name: "a", Data: data}.Deb()
		if got, err := readDeb(t, deb); got != "a=one b=two " {
			t.Errorf("%q: got %q, %v", compression, got, err)
		}
		for _, size := range []int{1, len(data) / 3, len(data) / 2, len(data) * 2 / 3, len(data) - 1} {
			for _, cut := range [][]byte{fakerepo.Package{Name: "a", Data: data[:size]}.Deb(), deb[:len(deb)-1-size]} {
				if _, err := readDeb(t, cut); !errors.Is(err, ErrDamaged) {
					t.Errorf("%q cut at %d: got %v", compression, size, err)
				}
			}
		}
	}
}

func TestChecksTheSumAfterTheLastFile(t *testing.T) {
	data := fakerepo.Tar(fakerepo.Gzip, fakerepo.File("a", "one"))
	data[len(data)-6]++
	if _, err := readDeb(t, fakerepo.Package{Name: "a", Data: data}.Deb()); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestDebMembersMustBeInOrder(t *testing.T) {
	for names, valid := range map[string]bool{
		"debian-binary control.tar data.tar":                  true,
		"debian-binary/ _odd control.tar/ data.tar/ _gpgsign": true,
		"":                                   false,
		"debian-binary control.tar":          false,
		"debian-binary data.tar control.tar": false,
		"control.tar debian-binary data.tar": false,
		"debian-binary control.tar control.tar data.tar": false,
	} {
		var members []fakerepo.Member
		for name := range strings.FieldsSeq(names) {
			member := fakerepo.Member{Name: name, Data: []byte("odd")}
			if strings.HasPrefix(name, "data") {
				member.Data = fakerepo.Tar(fakerepo.Plain, fakerepo.File("a", "one"))
			}
			members = append(members, member)
		}
		if got, err := readDeb(t, fakerepo.Ar(members...)); valid && got != "a=one " || !valid && !errors.Is(err, ErrDamaged) {
			t.Errorf("%q: got %q, %v", names, got, err)
		}
	}
}

func realXZ(t testing.TB, data []byte, flags ...string) []byte {
	testkit.NeedTools(t, "xz")
	command := exec.Command("xz", flags...)
	command.Stdin = bytes.NewReader(data)
	compressed, err := command.Output()
	if err != nil {
		t.Fatal(err)
	}
	return compressed
}

func section(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func decode(r io.Reader, limit int64) ([]byte, error) {
	content, err := Decompress(r)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, limit))
}

func counting(size int) []byte {
	var text []byte
	for i := 0; len(text) < size; i++ {
		text = fmt.Appendf(text, "line %d\n", i*i%977)
	}
	return text
}

func wantBudgetBack(t *testing.T) {
	t.Helper()
	if !aheadMemory.TryAcquire(int64(cores) * aheadPerCore) {
		t.Fatal("the memory budget was not given back")
	}
	aheadMemory.Release(int64(cores) * aheadPerCore)
}

func TestXZBlocksComeOutInOrder(t *testing.T) {
	text := counting(5 << 20)
	stream := realXZ(t, text, "-0", "--block-size=1200000")
	if got := len(findBlocks(section(stream))); got != 5 {
		t.Fatalf("found %d blocks, want 5", got)
	}
	for name, test := range map[string]struct{ stream, want []byte }{
		"blocks":      {stream, text},
		"two streams": {slices.Concat(stream, make([]byte, 4), stream), slices.Concat(text, text)},
		"x86 filter":  {realXZ(t, text, "--x86", "--lzma2=preset=0", "--block-size=2M", "--check=sha256", "-T2"), text},
	} {
		if got, err := decode(section(test.stream), 1<<30); err != nil || !bytes.Equal(got, test.want) {
			t.Errorf("%s: got %d bytes, %v", name, len(got), err)
		}
	}
	if got, err := decode(section(stream), 10); err != nil || len(got) != 10 {
		t.Errorf("closed early: got %q, %v", got, err)
	}
	wantBudgetBack(t)

	aheadMemory.TryAcquire(int64(cores) * aheadPerCore)
	defer aheadMemory.Release(int64(cores) * aheadPerCore)
	if got, err := decode(section(stream), 1<<30); err != nil || !bytes.Equal(got, text) {
		t.Errorf("with the budget spent: got %d bytes, %v", len(got), err)
	}
}

func TestXZNeverGivesChangedData(t *testing.T) {
	stream := realXZ(t, counting(900), "-0", "--block-size=300")
	for i := len(magicXZ); i < len(stream); i++ {
		changed := slices.Clone(stream)
		changed[i] ^= 0x10
		if got, err := decode(section(changed), 1<<20); !errors.Is(err, ErrDamaged) &&
			(err != nil || !bytes.Equal(got, counting(900))) {
			t.Errorf("byte %d: got %v", i, err)
		}
	}
	wantBudgetBack(t)
}

func TestXZIndexCannotLieAboutSizes(t *testing.T) {
	stream := realXZ(t, counting(900), "-0", "--block-size=300")
	for _, size := range []uint64{0, 299, 301, 1 << 62} {
		blocks := findBlocks(section(stream))
		body := stream[:len(stream)-len(xzEnd(stream, blocks...))]
		blocks[1].size = size
		if _, err := decode(section(slices.Concat(body, xzEnd(stream, blocks...))), 1<<20); !errors.Is(err, ErrDamaged) {
			t.Errorf("size %d: got %v", size, err)
		}
	}
}

func FuzzDeb(f *testing.F) {
	for _, compression := range compressions[:4] {
		f.Add(fakerepo.Package{Name: "a", Compression: compression, Files: []fakerepo.Entry{fakerepo.File("a", "one")}}.Deb())
	}
	f.Fuzz(func(t *testing.T, deb []byte) {
		if _, err := readDeb(t, deb); err != nil && !errors.Is(err, ErrDamaged) {
			t.Errorf("got %v", err)
		}
	})
}

func FuzzParallelXZAgreesWithPlain(f *testing.F) {
	f.Add(realXZ(f, counting(900), "-0", "--block-size=300", "--check=none"))
	f.Add(realXZ(f, counting(900), "-0", "--block-size=300", "-T2"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		got, gotErr := decode(section(stream), 1<<20)
		want, wantErr := decode(bytes.NewReader(stream), 1<<20)
		// The library overlooks a few harmless faults, so only what is accepted is compared.
		if gotErr == nil && len(got) < 1<<20 && (wantErr != nil || !bytes.Equal(got, want)) {
			t.Errorf("got %d bytes and %v, want %d and %v", len(got), gotErr, len(want), wantErr)
		}
	})
}

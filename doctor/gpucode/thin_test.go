package gpucode

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"testing"

	"rocmup/testkit/fakeelf"
)

func sectionOf(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}

func TestAThinnedBundleKeepsItsFormAndItsCode(t *testing.T) {
	const codeSize = 16
	plain := fakeelf.Bundle("gfx906", "gfx90a:xnack+", "gfx1100")
	_, _ = rand.Read(plain[len(plain)-3*codeSize:]) // It never fails.
	want := plain[len(plain)-2*codeSize:][:codeSize]
	forms := map[string][]byte{"plain": plain}
	for version := range headerSizes {
		for _, method := range []uint16{fakeelf.Zlib, fakeelf.Zstd} {
			forms[fmt.Sprint("version ", version, ", method ", method)] = fakeelf.Compressed(plain, version, method)
		}
	}
	for form, bundle := range forms {
		reader, err := thinBundle(sectionOf(bundle), func(id TargetID) bool { return id.Processor() == "gfx90a" })
		if err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		thinned, _ := io.ReadAll(reader) // It is in memory.
		if !bytes.Equal(thinned[:8], bundle[:8]) {
			t.Errorf("%s starts with %q", form, thinned[:8])
		}
		if header, expanded, err := openCompressed(sectionOf(thinned)); form != "plain" {
			if err != nil || header.Size != uint64(len(thinned)) {
				t.Fatalf("%s has %d bytes, and says %d: %v", form, len(thinned), header.Size, err)
			}
			thinned, _ = io.ReadAll(expanded) // What is missing fails below.
		}
		entries, _, err := readEntries(bytes.NewReader(thinned))
		if err != nil || len(entries) != 2 || entries[1].target() != "gfx90a:xnack+" {
			t.Fatalf("%s has %v: %v", form, entries, err)
		}
		if got := thinned[entries[1].Offset:][:entries[1].Size]; !bytes.Equal(got, want) {
			t.Errorf("%s has the code %x, want %x", form, got, want)
		}
	}
}

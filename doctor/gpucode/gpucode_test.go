package gpucode

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/vmihailenco/msgpack/v5"

	"rocmup/internal/plain"
	"rocmup/testkit/fakeelf"
	"rocmup/testkit/fakemachine"
)

func readText(data, path string) (Code, error) {
	return read(io.NewSectionReader(strings.NewReader(data), 0, int64(len(data))), path)
}

var (
	first   = fakeelf.Bundle("gfx90a:sramecc+:xnack-", "gfx11-generic")
	second  = fakeelf.Bundle("hip-amdgcn-amd-amdhsa-gfx803", "hipv4-amdgcn-amd-amdhsa-unknown-gfx1030")
	samples = map[string]string{
		"plain": fakeelf.WithCode(first, second, first).String(),
		"zstd, version 3": fakeelf.WithCode(fakeelf.Compressed(first, 3, fakeelf.Zstd),
			fakeelf.Compressed(second, 3, fakeelf.Zstd)).String(),
		"zlib, version 2": fakeelf.WithCode(fakeelf.Compressed(first, 2, fakeelf.Zlib), second).String(),
		"version 1, zlib": fakeelf.WithCode(fakeelf.Compressed(first, 1, fakeelf.Zlib),
			fakeelf.Compressed(second, 1, fakeelf.Zlib)).String(),
		"version 1, zstd": fakeelf.WithCode(fakeelf.Compressed(first, 1, fakeelf.Zstd),
			fakeelf.Compressed(second, 1, fakeelf.Zstd)).String(),
		"bundles in no ELF":    string(slices.Concat(first, fakeelf.Compressed(second, 2, fakeelf.Zstd))),
		"code after the table": string(slices.Concat(second, first)),
	}
)

func TestBundles(t *testing.T) {
	for name, data := range samples {
		code, err := readText(data, "")
		if got, want := plain.Join(code.Targets), "gfx1030, gfx11-generic, gfx803, gfx90a:sramecc+:xnack-"; err != nil ||
			got != want {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func TestACutIsAnErrorAndNotAShorterList(t *testing.T) {
	for _, whole := range []string{samples["plain"], string(first), string(fakeelf.Compressed(first, 3, fakeelf.Zstd))} {
		for size := 0; size < len(whole); size += 7 {
			if code, err := readText(whole[:size], ""); err == nil {
				t.Fatalf("%d bytes of %d give %v", size, len(whole), code)
			}
		}
	}
}

func TestCodeObject(t *testing.T) {
	code, err := readText(fakeelf.File{Machine: elf.EM_AMDGPU,
		Texts: []string{"amdgcn-amd-amdhsa--gfx906:xnack-\xae"}}.String(), "")
	if got := plain.Join(code.Targets); err != nil || got != "gfx906:xnack-" {
		t.Errorf("got %s, %v", got, err)
	}
}

func packed(t testing.TB, key string, values ...string) []byte {
	data, err := msgpack.Marshal(map[string]any{"kernel_name": "lib/librocblas.so", key: values})
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func withPacks(t testing.TB) string {
	reference := packed(t, "kpack_search_paths", "../.kpack/blas_@GFXARCH@.kpack", "../.kpack/family_gfx120X.kpack",
		"../.kpack/fixed_gfx950.kpack", "../.kpack/gone_gfx908.kpack")
	return fakeelf.File{Sections: map[string][]byte{".hip_fatbin": make([]byte, 99), ".rocm_kpack_ref": reference}}.String()
}

func TestKpack(t *testing.T) {
	m := fakemachine.Empty(t)
	m.Write("tree/lib/librocblas.so", withPacks(t))
	m.Link("elsewhere.so", "tree/lib/librocblas.so")
	for _, name := range []string{"blas_gfx1100.kpack", "blas_gfx942.kpack", "blas_gfx90a.txt", "fft_gfx906.kpack",
		"fixed_gfx950.kpack"} {
		m.Write("tree/.kpack/"+name, packMagic)
	}
	header := binary.LittleEndian.AppendUint64([]byte(packMagic+"\x01\x00\x00\x00"), 16)
	m.Write("tree/.kpack/family_gfx120X.kpack", string(append(header, packed(t, "gfx_arches", "gfx1200", "gfx1201")...)))
	code, err := Read(m.Path("elsewhere.so"))
	if got, want := plain.Join(code.Targets), "gfx1100, gfx1200, gfx1201, gfx942, gfx950"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestPackThatClaimsBillionsOfTargets(t *testing.T) {
	pack := packMagic + "\x01\x00\x00\x00\x10\x00\x00\x00\x00\x00\x00\x00\x81\xaagfx_arches\xdd\xff\xff\xff\xff"
	if code, err := readText(pack, "blas_gfx942.kpack"); err != nil || plain.Join(code.Targets) != "gfx942" {
		t.Errorf("got %v, %v", code, err)
	}
}

func FuzzRead(f *testing.F) {
	for _, data := range samples {
		f.Add(data)
	}
	f.Add(withPacks(f))
	f.Add(packMagic + "\x01\x00\x00\x00\x10\x00\x00\x00\x00\x00\x00\x00" + string(packed(f, "gfx_arches", "gfx942")))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data string) {
		if code, _ := readText(data, dir+"/lib/file"); !slices.IsSorted(code.Targets) || slices.Contains(code.Targets, "") {
			t.Errorf("got %q", code.Targets)
		}
	})
}

func TestCodeObjectsOfNewLLVM(t *testing.T) {
	for name, want := range map[string]string{
		"amdgcn-amd-amdhsa--gfx906:xnack-":     "gfx906:xnack-",
		"amdgcn-amd-amdhsa-unknown-gfx942":     "gfx942",
		"amdgpu9.50-amd-amdhsa-unknown-gfx950": "gfx950",
	} {
		var code Code
		err := code.readCodeObject(io.NewSectionReader(strings.NewReader(name), 0, int64(len(name))))
		if err != nil || code.Targets[0] != TargetID(want) {
			t.Errorf("%s gives %v, %v", name, code.Targets, err)
		}
	}
}

package lzma2

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"slices"
	"testing"

	"github.com/ulikunitz/xz/lzma"

	"rocmup/testkit"
)

// sample mixes text, runs, repeats from near and far, and noise that has to be stored as it is.
func sample(size int) []byte {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	data := []byte("start")
	for len(data) < size {
		switch choice := random.IntN(20_000); {
		case choice == 0:
			noise := make([]byte, 150_000)
			_, _ = source.Read(noise)
			data = append(data, noise...)
		case choice < 400:
			data = append(data, bytes.Repeat(data[len(data)-1-random.IntN(5):], random.IntN(300))...)
		case choice < 8000:
			from := len(data) - 1 - random.IntN(min(len(data), 2<<random.IntN(20)))
			data = append(data, data[from:min(from+random.IntN(40), len(data))]...)
		default:
			data = fmt.Appendf(data, "%x ", random.IntN(5000))
		}
	}
	return data[:size]
}

func encode(t testing.TB, data []byte, options string) []byte {
	testkit.NeedTools(t, "xz")
	xz := exec.Command("xz", "--format=raw", "--lzma2="+options)
	xz.Stdin = bytes.NewReader(data)
	encoded, err := xz.Output()
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func (r *Reader) decodeAll(encoded []byte, dictionary uint32) ([]byte, error) {
	r.Reset(bytes.NewReader(encoded), dictionary)
	return io.ReadAll(io.LimitReader(r, 8<<20))
}

func TestDecodesWhatXZEncodes(t *testing.T) {
	// Several times the window, so that it slides.
	data := append(sample(3<<20), make([]byte, 4<<20)...)
	copy(data[6<<20:], data[:1<<20])
	reader := new(Reader)
	for _, test := range []struct {
		options    string
		dictionary uint32
	}{
		{"preset=0,lc=0,lp=4,pb=4", 4096}, {"preset=0,lc=4,lp=0,pb=0", 70_001}, {"preset=1,lc=1,lp=2,pb=3", 300_000},
		{"preset=4", 1 << 20},
	} {
		encoded := encode(t, data, fmt.Sprintf("%s,dict=%d", test.options, test.dictionary))
		if got, err := reader.decodeAll(encoded, test.dictionary); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s: got %d bytes, %v", test.options, len(got), err)
		}
	}
}

func TestRefusesDamage(t *testing.T) {
	far := slices.Concat(sample(2000), make([]byte, 5000), sample(2000))
	encoded := encode(t, far, "preset=6")
	reader := new(Reader)
	if _, err := reader.decodeAll(encoded, 4096); err == nil {
		t.Error("a match reached past the dictionary")
	}
	for i := range encoded {
		if _, err := reader.decodeAll(encoded[:i], 1<<16); err == nil {
			t.Errorf("passed when cut at %d", i)
		}
		changed := slices.Clone(encoded)
		changed[i] ^= 0x20
		if _, err := reader.decodeAll(changed, 1<<16); err == nil {
			t.Errorf("passed with byte %d changed", i)
		}
	}
}

// The library is laxer about a chunk's last bytes, so only what this decoder accepts is compared.
func FuzzAgreesWithLibrary(f *testing.F) {
	f.Add(encode(f, sample(600), "preset=6"))
	f.Add(append([]byte{controlStoredFresh, 0, 1, 'a', 'b'}, encode(f, sample(100), "lc=0,lp=2,pb=0")...))
	reader := new(Reader)
	f.Fuzz(func(t *testing.T, encoded []byte) {
		got, err := reader.decodeAll(encoded, 4096)
		if err != nil {
			return
		}
		library, err := lzma.Reader2Config{DictCap: 4096}.NewReader2(bytes.NewReader(encoded))
		if err != nil {
			t.Fatal(err)
		}
		if want, err := io.ReadAll(io.LimitReader(library, 8<<20)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %d bytes; the library gives %d and %v", len(got), len(want), err)
		}
	})
}

func FuzzRoundTrip(f *testing.F) {
	f.Add(sample(600), byte(93))
	reader := new(Reader)
	f.Fuzz(func(t *testing.T, data []byte, packed byte) {
		properties := lzma.Properties{LC: int(packed % 9), LP: int(packed / 9 % 5), PB: int(packed / 45)}
		var encoded bytes.Buffer
		writer, err := lzma.Writer2Config{DictCap: 1 << 16, Properties: &properties}.NewWriter2(&encoded)
		if err != nil {
			return
		}
		if _, err := writer.Write(data); err != nil || writer.Close() != nil {
			return
		}
		if got, err := reader.decodeAll(encoded.Bytes(), 1<<16); err != nil || !bytes.Equal(got, data) {
			t.Errorf("got %d of %d bytes, %v", len(got), len(data), err)
		}
	})
}

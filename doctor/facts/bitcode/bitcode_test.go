package bitcode

import (
	"testing"

	"rocmup/testkit/fakeelf"
)

func TestProducer(t *testing.T) {
	for producer, major := range map[string]int{"LLVM15.0.5": 15, "LLVM9.0.0svn": 9, "LLVM17.0.0-rc1": 17,
		"APPLE_1_1300.0.29.30_0_and_a_long_tail": 0} {
		data := []byte(fakeelf.Bitcode(producer))
		if got := Producer(data); got != producer || Major(got) != major {
			t.Errorf("got %q of major %d, want %q", got, Major(got), producer)
		}
		for size := range len(data) {
			if got := Producer(data[:size]); got != "" {
				t.Errorf("%d bytes of %s give %q", size, producer, got)
			}
		}
	}
}

func FuzzProducer(f *testing.F) {
	f.Add([]byte(fakeelf.Bitcode("LLVM15.0.5")))
	f.Add([]byte(fakeelf.Bitcode("LLVM17-rc1")))
	f.Fuzz(func(t *testing.T, data []byte) {
		if got := Producer(data); len(got) > maxLength {
			t.Errorf("got %d characters", len(got))
		}
	})
}

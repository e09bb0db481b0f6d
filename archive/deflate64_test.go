package archive

import (
	"bufio"
	"bytes"
	"compress/flate"
	"io"
	"testing"
)

// Deflate and Deflate64 differ only in a copy of 258 bytes, which a shorter text cannot have.
func FuzzDeflate64(f *testing.F) {
	for _, level := range []int{flate.NoCompression, flate.HuffmanOnly, flate.BestCompression} {
		var packed bytes.Buffer
		w, _ := flate.NewWriter(&packed, level)
		_, _ = w.Write(bytes.Repeat([]byte("a text, and a text. "), 12))
		w.Close()
		f.Add(packed.Bytes())
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		got, err := io.ReadAll(io.LimitReader(newDeflate64(bufio.NewReader(bytes.NewReader(packed))), 1<<20))
		want, wantErr := io.ReadAll(flate.NewReader(bytes.NewReader(packed)))
		if wantErr == nil && len(want) < 258 && (err != nil || !bytes.Equal(got, want)) {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

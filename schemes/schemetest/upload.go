package schemetest

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"testing"
	"testing/iotest"
)

func (f *fixture) upload(t *testing.T) {
	const name = "new folder/up #1.bin"
	whole := f.files[large]
	for _, want := range [][]byte{whole, nil, whole[:1000]} {
		// The second reader has no known length.
		for _, r := range []io.Reader{bytes.NewReader(want), io.MultiReader(bytes.NewReader(want))} {
			result, err := f.client.Upload(t.Context(), f.url(name), r)
			if err != nil || result.Bytes != int64(len(want)) {
				t.Errorf("got %+v; want %d bytes", result, len(want))
			}
			sameFile(t, filepath.Join(f.dir, filepath.FromSlash(name)), want)
		}
	}
	_, err := f.client.Copy(t.Context(), f.url(large), f.url("new folder/"))
	must(t, err)
	sameFile(t, filepath.Join(f.dir, "new folder", large), whole)
}

func (f *fixture) failedUpload(t *testing.T) {
	const name = "kept/old.txt"
	old := []byte("the old content")
	_, err := f.client.Upload(t.Context(), f.url(name), bytes.NewReader(old))
	must(t, err)
	for _, failure := range []error{errors.New("the source failed"), io.ErrUnexpectedEOF} {
		source := io.MultiReader(bytes.NewReader(f.files[large][:200_000]), iotest.ErrReader(failure))
		if _, err := f.client.Upload(t.Context(), f.url(name), source); !errors.Is(err, failure) {
			t.Errorf("got %v; want %v", err, failure)
		}
		sameFile(t, filepath.Join(f.dir, filepath.FromSlash(name)), old)
	}
}

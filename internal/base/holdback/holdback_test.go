package holdback

import (
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
)

func TestOnlyVerifiedContentPasses(t *testing.T) {
	const long = maxInMemory + 100_000
	content, mismatch := testfile.Random(1, long), errors.New("mismatch")
	for name, c := range map[string]struct {
		length, want int
		checkErr     error
	}{
		"verified":           {1000, 1000, nil},
		"refused":            {1000, 0, mismatch},
		"long, and verified": {long, long, nil},
		"long, and refused":  {long, 0, mismatch},
	} {
		var got bytes.Buffer
		n, err := Copy(t.Context(), &got, func(w io.Writer) error {
			_, err := io.Copy(w, io.LimitReader(bytes.NewReader(content), int64(c.length)))
			return errors.Join(err, c.checkErr)
		})
		if !errors.Is(err, c.checkErr) || n != int64(c.want) || !bytes.Equal(got.Bytes(), content[:c.want]) {
			t.Errorf("%s: got %d bytes, %v", name, got.Len(), err)
		}
	}
}

func TestOnlyLongContentThatIsWantedNeedsATemporaryFolder(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("TMPDIR", missing)
	t.Setenv("TMP", missing)
	content := make([]byte, maxInMemory+1)
	for name, c := range map[string]struct {
		w            io.Writer
		length, want int
		err          error
	}{
		"short":     {new(bytes.Buffer), 10, 10, nil},
		"long":      {new(bytes.Buffer), len(content), 0, fault.ErrLocal},
		"discarded": {io.Discard, len(content), len(content), nil},
	} {
		n, err := Copy(t.Context(), c.w, func(w io.Writer) error {
			_, err := w.Write(content[:c.length])
			return err
		})
		if !errors.Is(err, c.err) || n != int64(c.want) {
			t.Errorf("%s: got %d bytes, %v", name, n, err)
		}
	}
}

func TestReaderWithholdsTheLastBytesFromAnyDoubt(t *testing.T) {
	mismatch := errors.New("mismatch")
	for name, c := range map[string]struct {
		source         io.Reader
		checkErr, want error
	}{
		"verified":     {strings.NewReader("content"), nil, nil},
		"refused":      {strings.NewReader("content"), mismatch, mismatch},
		"longer":       {io.MultiReader(strings.NewReader("content"), strings.NewReader("!")), nil, schemes.ErrChanged},
		"shorter":      {strings.NewReader("cont"), nil, schemes.ErrChanged},
		"a late error": {io.MultiReader(strings.NewReader("content"), iotest.ErrReader(mismatch)), nil, mismatch},
	} {
		_, err := io.ReadFull(NewReader(c.source, 7, func() error { return c.checkErr }), make([]byte, 7))
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v; want %v", name, err, c.want)
		}
	}
}

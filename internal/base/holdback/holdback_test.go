package holdback

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
)

func TestOnlyVerifiedOrOverlongContentPasses(t *testing.T) {
	content, mismatch := testfile.Random(1, Limit+1), errors.New("mismatch")
	for name, c := range map[string]struct {
		length, want int
		verdict      error
	}{
		"verified":              {Limit, Limit, nil},
		"refused, at the limit": {Limit, 0, mismatch},
		"refused, over it":      {Limit + 1, Limit + 1, mismatch},
	} {
		var got bytes.Buffer
		n, err := Copy(&got, func(w io.Writer) error {
			_, err := io.Copy(w, io.LimitReader(bytes.NewReader(content), int64(c.length)))
			return errors.Join(err, c.verdict)
		})
		if !errors.Is(err, c.verdict) || n != int64(c.want) || !bytes.Equal(got.Bytes(), content[:c.want]) {
			t.Errorf("%s: got %d bytes, %v", name, got.Len(), err)
		}
	}
}

func TestReaderWithholdsTheLastBytesFromAnyDoubt(t *testing.T) {
	mismatch := errors.New("mismatch")
	for name, c := range map[string]struct {
		source        io.Reader
		verdict, want error
	}{
		"verified":     {strings.NewReader("content"), nil, nil},
		"refused":      {strings.NewReader("content"), mismatch, mismatch},
		"longer":       {io.MultiReader(strings.NewReader("content"), strings.NewReader("!")), nil, schemes.ErrChanged},
		"shorter":      {strings.NewReader("cont"), nil, schemes.ErrChanged},
		"a late error": {io.MultiReader(strings.NewReader("content"), iotest.ErrReader(mismatch)), nil, mismatch},
	} {
		_, err := io.ReadFull(NewReader(c.source, 7, func() error { return c.verdict }), make([]byte, 7))
		if !errors.Is(err, c.want) {
			t.Errorf("%s: got %v; want %v", name, err, c.want)
		}
	}
}

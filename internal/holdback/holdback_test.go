package holdback

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/fetch/fetch/internal/testfile"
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
		for _, size := range []int64{-1, int64(c.length)} {
			var got bytes.Buffer
			n, err := Copy(&got, size, func(w io.Writer) error {
				_, err := io.Copy(w, io.LimitReader(bytes.NewReader(content), int64(c.length)))
				return errors.Join(err, c.verdict)
			})
			if !errors.Is(err, c.verdict) || n != int64(c.want) || !bytes.Equal(got.Bytes(), content[:c.want]) {
				t.Errorf("%s, size %d: got %d bytes, %v", name, size, got.Len(), err)
			}
		}
	}
}

package file_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes/file"
)

func TestRewritingIsSeenInEveryPart(t *testing.T) {
	client, _ := fetch.New(fetch.Config{})
	defer client.Close()
	for _, length := range []int64{0, 100, 990} {
		path := filepath.Join(t.TempDir(), "a")
		_ = os.WriteFile(path, make([]byte, 1000), 0o644)
		u, _ := file.URL(path)
		r, err := client.Open(t.Context(), u.String(), fetch.WithRange(10, length))
		if err != nil {
			t.Fatal(err)
		}
		_ = os.WriteFile(path, make([]byte, 999), 0o644)
		if _, err := r.WriteTo(io.Discard); !errors.Is(err, fetch.ErrChanged) {
			t.Errorf("length %d: got %v", length, err)
		}
		r.Close()
	}
}

//go:build unix

package integration

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestAnEditSurvivesTheLossOfThePart(t *testing.T) {
	url, edited := webtest.Start(t, v1).URL, testfile.Tree{"f": "my edit"}
	for _, before := range []testfile.Tree{nil, {"f": "old"}} {
		dir := before.Write(t, t.TempDir())
		_, err := newClient(t, fetch.Config{}).Download(t.Context(), url, filepath.Join(dir, "f"), midway(func() {
			edited.Write(t, dir)
			_ = os.Remove(filepath.Join(dir, "f.fetch-part")) // Windows may refuse
		}))
		wantError(t, err, fs.ErrExist)
		if got := testfile.Read(t, dir)["f"]; got != edited["f"] {
			t.Errorf("the edit gave way to %d bytes", len(got))
		}
	}
}

//go:build unix

package integration

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestAPartIsPrivateUntilItGetsItsMode(t *testing.T) {
	url, private := webtest.Start(t, inSequence(cutAfter(400, v1), v1)).URL, fetch.WithMode(0o440)
	dir := leavePart(t, url, private)
	wantMode := func(name string, want fs.FileMode) {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode() != want {
			t.Errorf("%s is %v (%v); want %v", name, info, err, want)
		}
	}
	wantMode("f.fetch-part", 0o600)
	client := newClient(t, fetch.Config{})
	wantDownload(t, client, url, dir, data, private)
	wantMode("f", 0o440)
	_, err := client.Upload(t.Context(), url, strings.NewReader(""), private)
	wantError(t, err, fs.ErrInvalid)
}

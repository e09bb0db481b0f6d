package integration

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func TestASyncRevealsNothingOfTheTargetsPathToItsSource(t *testing.T) {
	files := testfile.Tree{"a": "1", "clients/b": "2"}
	server := startFTP(t, files, ftptest.Config{})
	target := filepath.Join(t.TempDir(), "clients", "secret-merger")
	_, err := tally(newClient(t, fetch.Config{CacheDir: t.TempDir()}).Sync(t.Context(), server.URL, target))
	must(t, err)
	files.Check(t, target)
	for _, command := range server.Commands("") {
		if strings.Contains(command, "secret-merger") || strings.Contains(command, t.Name()) {
			t.Errorf("the server was sent %q", command)
		}
	}
}

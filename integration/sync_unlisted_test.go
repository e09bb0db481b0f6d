package integration

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// startFTPThatHides serves files, but does not list the folder "mid".
func startFTPThatHides(t *testing.T, files testfile.Tree) *ftptest.Server {
	return startFTP(t, files, ftptest.Config{Script: func(s *ftptest.Session, verb, argument string) bool {
		isHidden := filepath.Base(s.Path(argument)) == "mid" || filepath.Base(s.Path(".")) == "mid"
		return verb == "LIST" && isHidden && s.Reply("550 Permission denied.")
	}})
}

func TestATargetBelowAnUnlistedFolderOfTheSourceIsRefused(t *testing.T) {
	files := testfile.Tree{"h": "top", "mid/secret/h": "the only copy"}
	for _, options := range [][]fetch.Option{nil, {fetch.WithMove()}} {
		server := startFTPThatHides(t, files)
		client := newClient(t, fetch.Config{CacheDir: t.TempDir()})
		_, err := tally(client.Sync(t.Context(), server.URL, filepath.Join(server.Root, "mid", "secret"), options...))
		if !errors.Is(err, fetch.ErrBlocked) {
			t.Errorf("got %v", err)
		}
		files.Check(t, server.Root)
		if commands := strings.Join(server.Commands(""), "\n"); strings.Contains(commands, "secret") {
			t.Errorf("the server was sent:\n%s", commands)
		}
	}
}

func TestAnUnlistedFolderThatOnlySharesANameWithTheTargetsPathStopsNothing(t *testing.T) {
	server := startFTPThatHides(t, testfile.Tree{"h": "top", "mid/x": "x"})
	above := testfile.Tree{"mid/copy/h": "older"}.Write(t, t.TempDir())
	longAgo := testfile.Old.AddDate(-1, 0, 0)
	must(t, os.Chtimes(filepath.Join(above, "mid"), longAgo, longAgo))
	_, err := tally(newClient(t, fetch.Config{CacheDir: t.TempDir()}).Sync(t.Context(), server.URL, filepath.Join(above, "mid", "copy")))
	if err == nil || errors.Is(err, fetch.ErrBlocked) {
		t.Errorf("got %v; want only the folder's own error", err)
	}
	testfile.Tree{"mid/copy/h": "top"}.Check(t, above)
}

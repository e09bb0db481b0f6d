package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func TestTheMaskOfAFoldersACLIsNoRightOfTheCopysGroup(t *testing.T) {
	useUsualUmask(t)
	source, target := testfile.Tree{"read/f": "f", "enter/f": "f", "plain/f": "f"}.Write(t, t.TempDir()), t.TempDir()
	for _, folder := range []string{".", "read", "enter"} {
		setACL(t, filepath.Join(source, folder), accessACL)
	}
	modes{".": 0o750, "read": 0o750, "enter": 0o710, "plain": 0o750}.set(t, source) // with an ACL, this sets the mask
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(source, link))
	client := newClient(t, fetch.Config{CacheDir: t.TempDir()})
	_, err := tally(client.Sync(t.Context(), link, target+"/synced"))
	must(t, err)
	_, err = tally(client.Mirror(t.Context(), "file://"+link+"/", target+"/mirrored"))
	must(t, err)
	for _, tree := range []string{"/synced", "/mirrored"} {
		modes{".": 0o700, "read": 0o700, "enter": 0o700, "plain": 0o750}.check(t, target+tree)
	}
}

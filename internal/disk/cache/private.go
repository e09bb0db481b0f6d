package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// All that the cache makes is private, since a file may have needed a login.
const (
	fileMode   fs.FileMode = 0o600
	folderMode fs.FileMode = 0o700
	// othersBits are the permissions of the group and of all other users.
	othersBits fs.FileMode = 0o077
)

// makePrivate closes, once, what an earlier release left open to other users. It changes only what
// the cache has named, since Dir may hold the user's own files. What it may not change is another user's.
func (c *Cache) makePrivate() {
	c.madePrivate.Do(func() {
		if runtime.GOOS == "windows" { // a mode says nothing there of who may read
			return
		}
		for _, folder := range []string{filesFolder, notesFolder, draftsFolder} {
			c.closeFolder(folder)
		}
	})
}

func (c *Cache) closeFolder(folder string) {
	top := filepath.Join(c.Dir, folder)
	if info, err := os.Stat(top); err != nil || info.Mode()&othersBits == 0 {
		return
	}
	files, _ := c.list(folder)
	for _, file := range files {
		closeToOthers(file.path)
	}
	entries, err := os.ReadDir(top)
	if err == nil && !slices.ContainsFunc(entries, isForeign) {
		closeToOthers(top) // so that the next run need not look further
	}
}

func isForeign(entry fs.DirEntry) bool {
	name := entry.Name()
	isSubfolder := entry.IsDir() && len(name) == 2 && strings.Trim(name, "0123456789abcdef") == ""
	return !isSubfolder && name != saltName && !hashName().MatchString(name)
}

func closeToOthers(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode()&othersBits != 0 {
		_ = os.Chmod(path, info.Mode().Perm()&^othersBits)
	}
}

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

// makePrivate removes, once, other users' access to what an earlier release left readable. It changes only the cache's
// own files, since Dir may hold the user's too. It ignores failures, which mean that a file is another user's.
func (c *Cache) makePrivate() {
	c.madePrivate.Do(func() {
		if runtime.GOOS == "windows" { // a mode says nothing there of who may read
			return
		}
		for _, folder := range []string{filesFolder, notesFolder, draftsFolder} {
			c.restrictFolder(folder)
		}
	})
}

func (c *Cache) restrictFolder(folder string) {
	top := filepath.Join(c.Dir, folder)
	if info, err := os.Stat(top); err != nil || info.Mode()&othersBits == 0 {
		return
	}
	files, _ := c.list(folder)
	for _, file := range files {
		removeOthersAccess(file.path)
	}
	entries, err := os.ReadDir(top)
	if err == nil && !slices.ContainsFunc(entries, isForeign) {
		removeOthersAccess(top) // so that the next run need not look further
	}
}

func isForeign(entry fs.DirEntry) bool {
	name := entry.Name()
	isSubfolder := entry.IsDir() && len(name) == 2 && strings.Trim(name, "0123456789abcdef") == ""
	return !isSubfolder && name != saltName && !hashName().MatchString(name)
}

func removeOthersAccess(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode()&othersBits != 0 {
		_ = os.Chmod(path, info.Mode().Perm()&^othersBits)
	}
}

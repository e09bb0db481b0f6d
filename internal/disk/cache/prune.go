package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fetch/fetch/internal/base/filekind"
)

// abandonedAfter is how long a draft may go unwritten before its process is taken for dead.
const abandonedAfter = time.Hour

// Usage is a number of files, and their bytes.
type Usage struct {
	Files int
	Bytes int64
}

type stored struct {
	path string
	size int64
	used time.Time
}

// list returns the files in one of the cache's folders. It ignores any that the
// cache did not name, so that pruning a wrong folder loses nothing.
func (c *Cache) list(folder string) (all []stored, err error) {
	top := filepath.Join(c.Dir, folder)
	err = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !hashName().MatchString(entry.Name()) {
			return ignoreNotExist(err)
		}
		if isOurs := path == c.path(folder, entry.Name()) || folder == draftsFolder && filepath.Dir(path) == top; !isOurs {
			return nil
		}
		info, err := entry.Info()
		if err == nil && filekind.IsFile(info) {
			all = append(all, stored{path, info.Size(), info.ModTime()})
		}
		return ignoreNotExist(err)
	})
	return all, err
}

// ignoreNotExist returns nil for a missing file, which another process may have pruned.
func ignoreNotExist(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func usageOf(files []stored) Usage {
	usage := Usage{Files: len(files)}
	for _, file := range files {
		usage.Bytes += file.size
	}
	return usage
}

// Usage returns what the cache holds. Its bytes include the drafts, but not the notes.
func (c *Cache) Usage() (Usage, error) {
	c.makePrivate()
	files, filesErr := c.list(filesFolder)
	drafts, draftsErr := c.list(draftsFolder)
	return Usage{len(files), usageOf(files).Bytes + usageOf(drafts).Bytes}, errors.Join(filesErr, draftsErr)
}

// Prune removes the files last used before that time, and then the least recently
// used until at most maxBytes are left, unless that is negative.
func (c *Cache) Prune(before time.Time, maxBytes int64) (removed Usage, err error) {
	c.makePrivate()
	files, err := c.list(filesFolder)
	if err != nil {
		return removed, err
	}
	slices.SortFunc(files, func(a, b stored) int { return a.used.Compare(b.used) })
	total := usageOf(files).Bytes
	for _, file := range files {
		fits := maxBytes < 0 || total-removed.Bytes <= maxBytes
		if fits && !file.used.Before(before) {
			break
		}
		if err := ignoreNotExist(os.Remove(file.path)); err != nil {
			return removed, err
		}
		removed.Files++
		removed.Bytes += file.size
	}
	return removed, errors.Join(c.sweep(notesFolder, c.isOrphan), c.sweep(draftsFolder, isAbandoned))
}

// isOrphan reports whether a note's file is gone. It is false for an unreadable note, which may be a later release's.
func (c *Cache) isOrphan(file stored) bool {
	note, ok := readNote(file.path)
	return ok && !c.Has(note)
}

func isAbandoned(draft stored) bool { return time.Since(draft.used) > abandonedAfter }

func (c *Cache) sweep(folder string, isGarbage func(stored) bool) error {
	files, err := c.list(folder)
	for _, file := range files {
		if isGarbage(file) {
			err = errors.Join(err, ignoreNotExist(os.Remove(file.path)))
		}
	}
	return err
}

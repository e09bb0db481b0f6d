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

// abandoned is how long a draft may go unwritten before its process is taken for dead.
const abandoned = time.Hour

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

// list passes over all that the cache did not name, so that a wrong folder loses nothing.
func (c *Cache) list(folder string) (all []stored, err error) {
	top := filepath.Join(c.Dir, folder)
	err = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !hashName().MatchString(entry.Name()) {
			return unlessGone(err)
		}
		isOurs := path == c.path(folder, entry.Name()) || folder == draftsFolder && filepath.Dir(path) == top
		if !isOurs {
			return nil
		}
		info, err := entry.Info()
		if err == nil && filekind.IsFile(info) {
			all = append(all, stored{path, info.Size(), info.ModTime()})
		}
		return unlessGone(err)
	})
	return all, err
}

// unlessGone allows for another process that prunes.
func unlessGone(err error) error {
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
		if err := unlessGone(os.Remove(file.path)); err != nil {
			return removed, err
		}
		removed.Files++
		removed.Bytes += file.size
	}
	return removed, errors.Join(c.sweep(notesFolder, c.isOrphan), c.sweep(draftsFolder, isAbandoned))
}

// isOrphan spares a note that it cannot read, which may be a later release's.
func (c *Cache) isOrphan(file stored) bool {
	note, ok := readNote(file.path)
	return ok && !c.Has(note)
}

func isAbandoned(draft stored) bool { return time.Since(draft.used) > abandoned }

func (c *Cache) sweep(folder string, isLitter func(stored) bool) error {
	files, err := c.list(folder)
	for _, file := range files {
		if isLitter(file) {
			err = errors.Join(err, unlessGone(os.Remove(file.path)))
		}
	}
	return err
}

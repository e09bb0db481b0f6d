// Package cache keeps files by their SHA-256, each with notes: small JSON files that say which URL served it.
// docs/reproducible.md has the format.
//
// It may assume nothing of what it finds: other processes write and remove at any
// time, and nothing is flushed. Its caller verifies whatever it takes out.
package cache

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/recent"
	"github.com/fetch/fetch/internal/base/version"
)

const (
	format = 1
	// maxNote is far more than a name, a media type and a tag take.
	maxNote = 64 << 10

	filesFolder, notesFolder, draftsFolder = "files", "urls", "drafts"
)

var hashName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[0-9a-f]{64}$`) })

// Cache is a folder, which is made when there is something to keep. It is safe for concurrent use.
type Cache struct {
	Dir string
	// Realm, if not empty, keeps these notes apart from those of callers who may fetch more.
	Realm string

	keys        recent.Map[string, *derivedKey]
	madePrivate sync.Once
}

// Note records which file a URL served, and its version.
type Note struct {
	Format int `json:"format"`
	// SHA256 is in hex.
	SHA256    string        `json:"sha256"`
	Size      int64         `json:"size"`
	Version   version.Stamp `json:"version"`
	Name      string        `json:"name,omitempty"`
	MediaType string        `json:"media_type,omitempty"`
	// Mode has the source's permissions, or is 0 if they are unknown.
	Mode fs.FileMode `json:"mode,omitempty"`
	// LoginKnown says that the note's owner covers every credential that was sent. Without it,
	// two logins' files could be taken for one version, so only a checksum may find this one.
	LoginKnown bool `json:"login_known,omitempty"`
}

func (c *Cache) path(folder, name string) string { return filepath.Join(c.Dir, folder, name[:2], name) }

// notePath returns where the note is kept. pin is a checksum, or empty for the source's latest download.
func (c *Cache) notePath(owner Owner, source, pin string) string {
	return c.path(notesFolder, fmt.Sprintf("%x", sha256.Sum256([]byte(c.Realm+string(owner)+source+" "+pin))))
}

// Find returns owner's note for the file from source with the checksum pin or, if pin is empty, for the latest download.
func (c *Cache) Find(owner Owner, source, pin string) (note Note, found bool) {
	c.makePrivate()
	return readNote(c.notePath(owner, source, pin))
}

func readNote(path string) (note Note, ok bool) {
	file, err := openRegular(path)
	if err != nil {
		return note, false
	}
	defer file.Close()
	err = json.NewDecoder(io.LimitReader(file, maxNote)).Decode(&note)
	return note, err == nil && note.Format == format && hashName().MatchString(note.SHA256)
}

// openRegular opens path only if it is a regular file, since opening a pipe would block.
func openRegular(path string) (*os.File, error) {
	info, err := os.Lstat(path)
	if err != nil || !filekind.IsFile(info) {
		return nil, os.ErrNotExist
	}
	return os.Open(path)
}

// Open returns the note's file, and marks it as used.
func (c *Cache) Open(note Note) (*os.File, error) {
	path, now := c.path(filesFolder, note.SHA256), time.Now()
	_ = os.Chtimes(path, now, now) // a cache that cannot be written to still serves
	return openRegular(path)
}

// Has reports whether the note's file exists. It does not verify it.
func (c *Cache) Has(note Note) bool {
	_, err := os.Lstat(c.path(filesFolder, note.SHA256))
	return err == nil
}

// Drop removes a file that has proved to be damaged.
func (c *Cache) Drop(note Note) { _ = os.Remove(c.path(filesFolder, note.SHA256)) }

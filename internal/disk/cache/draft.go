package cache

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// Draft is a file on its way into the cache. Only Discard may be called concurrently.
type Draft struct {
	cache *Cache
	file  *os.File
	hash  hash.Hash
	size  int64
	// err is the first failure. It waits for Commit, since a download can do without the cache.
	err error
}

// NewDraft starts a new file, and makes the cache's folder if need be.
func (c *Cache) NewDraft() (*Draft, error) {
	c.makePrivate()
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(c.Dir)), 0o777); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(c.Dir, folderMode); err != nil {
		return nil, err
	}
	file, err := c.createTemporary()
	return &Draft{cache: c, file: file, hash: sha256.New()}, err
}

func (c *Cache) createTemporary() (*os.File, error) {
	folder := filepath.Join(c.Dir, draftsFolder)
	if err := os.MkdirAll(folder, folderMode); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text())))
	return os.OpenFile(filepath.Join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
}

// Write always reports success. Commit returns any failure.
func (d *Draft) Write(p []byte) (int, error) {
	if d.err == nil {
		_, d.err = io.MultiWriter(d.file, d.hash).Write(p)
		d.size += int64(len(p))
	}
	return len(p), nil
}

// Commit stores the file, and writes its notes: as owner's latest download from
// source, under each checksum in pins, and under its own SHA-256.
func (d *Draft) Commit(owner Owner, source string, pins []string, note Note) error {
	defer d.Discard()
	note.Format, note.SHA256, note.Size = format, fmt.Sprintf("%x", d.hash.Sum(nil)), d.size
	if d.err != nil {
		return d.err
	}
	if err := publish(d.file, d.cache.path(filesFolder, note.SHA256)); err != nil {
		return err
	}
	pins = slices.Concat(pins, []string{"", "sha256:" + note.SHA256})
	slices.Sort(pins)
	pins = slices.Compact(pins)
	owners := []Owner{owner}
	if owner != Everyone && owner != Someone {
		owners = append(owners, Someone)
	}
	for _, owner := range owners {
		for _, pin := range pins {
			if err := d.cache.writeNote(d.cache.notePath(owner, source, pin), note); err != nil {
				return err
			}
		}
	}
	return nil
}

// Discard removes the draft. It does nothing after Commit.
func (d *Draft) Discard() { discard(d.file) }

func discard(file *os.File) {
	file.Close()
	_ = os.Remove(file.Name())
}

func (c *Cache) writeNote(path string, note Note) error {
	file, err := c.createTemporary()
	if err != nil {
		return err
	}
	defer discard(file)
	if err := json.NewEncoder(file).Encode(note); err != nil {
		return err
	}
	return publish(file, path)
}

func publish(file *os.File, path string) error {
	if err := file.Close(); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), folderMode); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

package cache

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/fetch/fetch/internal/base/identity"
)

const (
	saltName = "salt"
	saltSize = 32
	// iterations make a guess at a password take tens of milliseconds. A client pays that once for each login.
	iterations = 200_000
)

// Owner says which login a note belongs to. It is hashed into the note's file name.
type Owner string

const (
	// Everyone has the files that needed no login, and those of releases that did not note logins.
	Everyone Owner = ""
	// Someone gets a copy of the note of each file that is not Everyone's.
	Someone Owner = "someone "
	// Session has the files that were fetched with no login, but with a cookie from an earlier
	// transfer. That cookie may be a login or only a CDN's, so they go to whomever the server admits.
	Session Owner = "session "
)

// OwnerOf returns the owner of the files that id fetches. For a login it fails if
// the cache has no salt yet, and so has never kept a login's file.
func (c *Cache) OwnerOf(id identity.Identity) (Owner, error) {
	if id.HasSession() {
		return Session, nil
	}
	if id.IsAnonymous() {
		return Everyone, nil
	}
	salt, err := c.readSalt()
	if err != nil {
		return Someone, err
	}
	logins, cookies := id.Parts()
	key, err := c.keys.Ensure(string(salt)+logins, func() *derivedKey {
		return &derivedKey{sync.OnceValues(func() ([]byte, error) { return pbkdf2.Key(sha256.New, logins, salt, iterations, sha256.Size) })}
	}).get()
	if err != nil {
		return Someone, err
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(cookies))
	return Owner(fmt.Sprintf("login %x ", mac.Sum(nil))), nil
}

// derivedKey is a slow hash of a login, which is computed once for all the transfers that need it.
type derivedKey struct{ get func() ([]byte, error) }

// NewOwner is OwnerOf for a file that is about to be kept.
func (c *Cache) NewOwner(id identity.Identity) (Owner, error) {
	owner, err := c.OwnerOf(id)
	if !errors.Is(err, fs.ErrNotExist) {
		return owner, err
	}
	if err := c.makeSalt(); err != nil {
		return Someone, err
	}
	return c.OwnerOf(id)
}

func (c *Cache) saltPath() string { return filepath.Join(c.Dir, notesFolder, saltName) }

// readSalt returns the salt. A file that is too short, as after a power cut, counts as missing.
func (c *Cache) readSalt() ([]byte, error) {
	file, err := openRegular(c.saltPath())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	salt := make([]byte, saltSize)
	if _, err := io.ReadFull(file, salt); err != nil {
		return nil, fs.ErrNotExist
	}
	return salt, nil
}

// makeSalt creates the salt. It keeps one that another process has just made, since notes may already depend on it.
func (c *Cache) makeSalt() error {
	file, err := c.createTemporary()
	if err != nil {
		return err
	}
	defer discard(file)
	if _, err := io.CopyN(file, rand.Reader, saltSize); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(c.saltPath()), folderMode); err != nil {
		return err
	}
	_ = os.Link(file.Name(), c.saltPath()) // what counts is whether there is a salt now
	if _, err := c.readSalt(); err == nil {
		return nil
	}
	return publish(file, c.saltPath()) // the disk has no hard links, or the old salt is damaged
}

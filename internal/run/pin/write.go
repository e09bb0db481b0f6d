package pin

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/wholefile"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/inherit"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/format/urllist"
)

// lockTimeout is how long another process may take to write the file.
const lockTimeout = time.Minute

// write adds this run's pins to those that the file has by now, and replaces it in one step,
// unless it would stay the same. Processes lock the file for that, so none loses another's pins.
func (l *lockFile) write(ctx context.Context) error {
	hash, err := hashFile(l.path)
	if err != nil {
		return err
	}
	content, err := l.merge(hash)
	if content == nil { // so an idle run needs no right to write
		return err
	}
	path := wholefile.Resolve(l.path)
	folder := &disk.Folder{Path: filepath.Dir(path)}
	defer folder.Close()
	held, err := partfile.Lock(ctx, folder, filepath.Base(path), lockTimeout, func() {})
	if err != nil {
		return err
	}
	defer held.Discard()
	now, err := hashFile(l.path)
	if err == nil && now != hash {
		content, err = l.merge(now)
	}
	if content == nil || err != nil {
		return err
	}
	return fault.Local(wholefile.Write(path, content, func(old fs.FileInfo, file *os.File) {
		_ = file.Chmod(inherit.From(old, path, file)) // not every disk has modes
	}))
}

// merge returns what the file should hold, or nil if it holds that already. hash is that of its present content.
func (l *lockFile) merge(hash contentHash) (content []byte, err error) {
	merged := maps.Clone(l.stored)
	if hash != l.storedHash {
		if merged, hash, err = readPins(l.path); err != nil {
			return nil, err
		}
	}
	for path, own := range l.entries {
		read, now := l.stored.at(path), merged.at(path)
		switch {
		case bytes.Equal(own.Append(nil), read.Append(nil)):
		case isSamePin(now, read), isSamePin(now, *own):
			merged[path] = own
		default:
			return nil, fault.New(fs.ErrExist, "another process has changed the pin of %s meanwhile, so %s is left as it is", path, l.path)
		}
	}
	content = urllist.FormatLock(merged.inOrder())
	switch {
	case sha256.Sum256(content) == hash:
		return nil, nil
	case len(content) > maxSize:
		return nil, fmt.Errorf("%s would be %w", l.path, errTooLarge)
	}
	return content, nil
}

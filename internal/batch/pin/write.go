package pin

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/wholefile"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/format/urllist"
)

// lockTimeout is how long another process may take to write the file.
const lockTimeout = time.Minute

// Write adds this run's pins to those that the file has by now, and replaces it in one step,
// unless it would stay the same. Processes take turns at that, so none loses another's pins.
func (l *Lock) Write(ctx context.Context) error {
	if content, err := l.merge(); content == nil { // so an idle run needs no right to write
		return err
	}
	path := wholefile.Resolve(l.path)
	folder := &disk.Folder{Path: filepath.Dir(path)}
	defer folder.Close()
	turn, err := partfile.Lock(ctx, folder, filepath.Base(path), lockTimeout, func() {})
	if err != nil {
		return err
	}
	defer turn.Discard()
	content, err := l.merge()
	if content == nil {
		return err
	}
	return fault.Local(wholefile.Write(l.path, content, 0o666))
}

// merge returns what the file should hold, or nil if it holds that already.
func (l *Lock) merge() ([]byte, error) {
	present, pins, err := readPins(l.path)
	if err != nil {
		return nil, err
	}
	for path, own := range l.entries {
		read, now := l.stored[path], pins[path]
		switch {
		case bytes.Equal(own.Append(nil), read.Append(nil)):
		case isSamePin(now, read), isSamePin(now, own):
			pins[path] = own
		default:
			return nil, fault.New(fs.ErrExist, "another process has changed the pin of %s meanwhile, so %s is left as it is", path, l.path)
		}
	}
	content := urllist.FormatLock(inOrder(pins))
	switch {
	case bytes.Equal(content, present):
		return nil, nil
	case len(content) > maxSize:
		return nil, fmt.Errorf("%s would be %w", l.path, errTooLarge)
	}
	return content, nil
}

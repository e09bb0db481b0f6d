package pin

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/urllist"
)

// Write replaces the file in one step, unless it would stay the same or another process has written it.
func (l *Lock) Write() error {
	content := urllist.FormatLock(l.Entries())
	now, err := readIfThere(l.path)
	switch {
	case err != nil, bytes.Equal(now, content):
		return err
	case !bytes.Equal(now, l.stored):
		return fault.New(fs.ErrExist, "%s was written to meanwhile, so it is left as it is", l.path)
	}
	return fault.Local(replace(l.path, content))
}

// replace writes through a link, and keeps the old file's mode.
func replace(path string, content []byte) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".fetch-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if old, err := os.Stat(path); err == nil {
		_ = file.Chmod(old.Mode().Perm()) // not every disk has modes
	}
	_, err = file.Write(content)
	if err := cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

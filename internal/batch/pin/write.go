package pin

import (
	"bytes"
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/wholefile"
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
	return fault.Local(wholefile.Write(l.path, content, 0o666))
}

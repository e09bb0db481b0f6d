package partfile

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk/bypass"
)

// isBlockedByLock is a variable so that tests can simulate a file system with mandatory locks.
var isBlockedByLock = lockBlocksWrites

// BypassCache lets fast streams write a file of that size with direct I/O, where that
// is possible and faster. Call it before any Fill, and after any Reset or Truncate.
func (d *Draft) BypassCache(size int64) {
	if size < bypass.MinSize {
		return
	}
	flag, ok := bypass.Flag(d.file)
	if !ok {
		return
	}
	file, err := d.reopen(flag, 0)
	if err == nil {
		d.directFile, d.bypass = file, bypass.New(d.file, file)
	}
}

// Fill writes content at offset. Where it can, it hands content an *os.File, so that
// the kernel can do the copying. content should mark the writer's errors as local.
func (d *Draft) Fill(offset int64, content io.WriterTo) (int64, error) {
	file, release, err := d.writer(offset)
	if err != nil {
		return 0, d.fail(err)
	}
	n, err := content.WriteTo(file)
	releaseErr := release()
	if errors.Is(err, fault.ErrLocal) {
		return n, d.fail(err)
	}
	return n, cmp.Or(err, d.fail(releaseErr))
}

// writer returns the file with a position of its own, which the kernel's copying calls need.
func (d *Draft) writer(offset int64) (w io.Writer, release func() error, err error) {
	if d.bypass != nil && d.bypass.Enabled() {
		direct := d.bypass.Writer(offset)
		return direct, direct.Close, nil
	}
	if d.inUse.Swap(true) {
		return d.extraWriter(offset)
	}
	if d.moved || offset > 0 {
		_, err = d.file.Seek(offset, io.SeekStart)
	}
	d.moved = true
	return d.file, func() error {
		d.inUse.Store(false)
		return nil
	}, err
}

// extraWriter opens the file again, unless only the descriptor that holds the lock may write.
func (d *Draft) extraWriter(offset int64) (w io.Writer, release func() error, err error) {
	file, err := d.reopen(0, offset)
	if err != nil {
		return nil, nil, err
	}
	if !isBlockedByLock(file) {
		return file, file.Close, nil
	}
	return io.NewOffsetWriter(d.file, offset), func() error { return nil }, file.Close()
}

func (d *Draft) reopen(flag int, offset int64) (*os.File, error) {
	file, err := d.folder.OpenFile(d.name(), os.O_RDWR|flag, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrRaced
	}
	if err != nil {
		return nil, err
	}
	opened, err := file.Stat()
	if err == nil && !os.SameFile(opened, d.lockedInfo) {
		err = ErrRaced
	}
	if err == nil {
		_, err = file.Seek(offset, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Package partfile keeps an unfinished download on disk: the part file, its
// record, its lock, and the rename that gives it the final name.
//
// It assumes nothing of other processes, which may take or delete a part at any time.
package partfile

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/bypass"
	"github.com/fetch/fetch/internal/disk/inherit"
)

var (
	// ErrRaced reports that another process got to the part or the target first.
	// The caller should look at the target again.
	ErrRaced = errors.New("another process is using the file")
	// ErrTargetChanged is the race in which the target appeared or was edited.
	ErrTargetChanged = fault.New(ErrRaced, "the target changed")
)

// Draft is a part file that this process alone writes to. Fill and ReadAt may be
// called concurrently, also with one Checkpoint.
type Draft struct {
	file *os.File
	// inUse says that a Fill is using the position of file.
	inUse atomic.Bool
	// moved says that this position is not 0. Only the Fill that set inUse may use it.
	moved bool
	// directFile and bypass are nil unless the page cache may be bypassed.
	directFile *os.File
	bypass     *bypass.File
	// readerMu guards reader, which is nil unless file could not be read.
	readerMu sync.Mutex
	reader   *os.File

	folder     *disk.Folder
	target     string
	stem       string
	lockedInfo fs.FileInfo
	// unlocked says that the file system has no locks.
	unlocked   bool
	recorded   bool
	recordFile *os.File
}

// IsSideFile reports whether name could be another download's part or record.
func IsSideFile(name string) bool {
	return strings.HasSuffix(name, tempname.PartSuffix) || strings.HasSuffix(name, tempname.RecordSuffix)
}

func newDraft(folder *disk.Folder, target string) *Draft {
	dir, base := filepath.Split(target)
	return &Draft{folder: folder, target: target, stem: dir + filename.Shorten(base, filename.MaxLength-len(tempname.RecordSuffix))}
}

// Create makes target's part file with that mode, and the folders above it.
func Create(folder *disk.Folder, target string, mode fs.FileMode) (*Draft, error) {
	folder.ExpectSideFiles(target)
	d := newDraft(folder, target)
	create := func() error { return d.open(os.O_CREATE|os.O_EXCL, mode) }
	err := create()
	if errors.Is(err, fs.ErrNotExist) {
		if err := folder.MkdirAll(filepath.Dir(target)); err != nil {
			return nil, err
		}
		err = create()
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, ErrRaced) {
		return nil, ErrRaced
	}
	if err != nil {
		return nil, d.fail(err)
	}
	// A record that outlived its part file must not be taken to describe this one.
	d.recorded = true
	if err := d.dropRecord(true); err != nil {
		d.Discard()
		return nil, err
	}
	return d, nil
}

func (d *Draft) name() string       { return d.stem + tempname.PartSuffix }
func (d *Draft) recordName() string { return d.stem + tempname.RecordSuffix }

// Path says where the part file is.
func (d *Draft) Path() string { return d.folder.Join(d.name()) }

// Retarget changes the name that Commit will give the file.
func (d *Draft) Retarget(target string) { d.target = target }

// Narrow removes the permissions that are not allowed from a part file that an earlier run left.
func (d *Draft) Narrow(allowed fs.FileMode) { inherit.Narrow(d.file, allowed) }

// fail wraps an error from writing the part file, with the target's path.
func (d *Draft) fail(err error) error {
	if errors.Is(err, ErrRaced) {
		return err
	}
	return d.folder.Fail("write", d.target, err)
}

// Reset empties the file, for a new start.
func (d *Draft) Reset() error {
	if !d.isOurs() {
		return ErrRaced
	}
	if err := d.dropRecord(true); err != nil {
		return err
	}
	return d.Truncate(0)
}

// Truncate drops the bytes from size on.
func (d *Draft) Truncate(size int64) error { return d.fail(d.file.Truncate(size)) }

// ReadAt implements [io.ReaderAt]. During a Fill it may fail with [bypass.ErrPending].
func (d *Draft) ReadAt(p []byte, offset int64) (int, error) {
	if d.bypass != nil {
		return d.bypass.ReadAt(p, offset)
	}
	n, err := d.file.ReadAt(p, offset)
	if isRefused := err != nil && !errors.Is(err, io.EOF); isRefused && !d.inUse.Load() {
		if reader := d.openReader(); reader != nil {
			return reader.ReadAt(p, offset)
		}
	}
	return n, err
}

// openReader returns a second descriptor for reading, or nil. A disk that streams each
// file to a server, as an rclone mount does, reads one only so, and only after a flush.
func (d *Draft) openReader() *os.File {
	d.readerMu.Lock()
	defer d.readerMu.Unlock()
	if d.reader == nil && flush(d.file) == nil {
		d.reader, _ = d.reopen(os.O_RDONLY, 0)
	}
	return d.reader
}

// Reserve sets disk space aside, which makes writing faster and a full disk
// known at once.
func (d *Draft) Reserve(size int64) error { return d.fail(preallocate(d.file, size)) }

// Discard removes the file and its record.
func (d *Draft) Discard() {
	if d.file != nil && d.isOurs() {
		_ = d.dropRecord(false)
		_ = removeOpen(d.folder.Root(), d.name())
	}
	d.closeFiles()
}

// Close unlocks the file, and leaves it for a later run.
func (d *Draft) Close() {
	if mustMarkAbandoned := d.file != nil && d.unlocked && d.isOurs(); mustMarkAbandoned {
		// So that the next run need not wait to see that it is abandoned.
		_ = setModTime(d.folder.Root(), d.name(), d.file, time.Now().Add(-time.Hour))
	}
	d.closeFiles()
}

func (d *Draft) closeFiles() {
	d.bypass.Close()
	for _, file := range []**os.File{&d.recordFile, &d.reader, &d.directFile, &d.file} {
		if *file != nil {
			(*file).Close()
			*file = nil
		}
	}
}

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
	file, err := d.reopen(os.O_RDWR|flag, 0)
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
	file, err := d.reopen(os.O_RDWR, offset)
	if err != nil {
		return nil, nil, err
	}
	if !isBlockedByLock(file) {
		return file, file.Close, nil
	}
	return io.NewOffsetWriter(d.file, offset), func() error { return nil }, file.Close()
}

func (d *Draft) reopen(flag int, offset int64) (*os.File, error) {
	file, err := d.folder.OpenFile(d.name(), flag, 0)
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

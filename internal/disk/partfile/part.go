// Package partfile keeps an unfinished download on disk: the part file, its
// record, its lock, and the rename that gives it the final name.
package partfile

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/inherit"
)

const (
	partSuffix   = ".fetch-part"
	recordSuffix = ".fetch-record"
)

var (
	// ErrRaced reports that another process got to the part or the target first.
	// The caller should look at the target again.
	ErrRaced = errors.New("another process is using the file")
	// ErrTargetChanged is the race in which the target appeared or was edited.
	ErrTargetChanged = fault.New(ErrRaced, "the target changed")
)

// Part is a part file that this process alone writes to.
type Part struct {
	// File is open for reading and writing.
	File *os.File

	folder *disk.Folder
	target string
	stem   string
	held   fs.FileInfo
	// unlocked says that the file system has no locks.
	unlocked   bool
	recorded   bool
	recordFile *os.File
}

// IsSideFile reports whether name could be another download's part or record.
func IsSideFile(name string) bool {
	return strings.HasSuffix(name, partSuffix) || strings.HasSuffix(name, recordSuffix)
}

func newPart(folder *disk.Folder, target string) *Part {
	dir, base := filepath.Split(target)
	return &Part{folder: folder, target: target, stem: dir + filename.Shorten(base, filename.MaxLength-len(recordSuffix))}
}

// Create makes target's part file, and the folders above it.
func Create(folder *disk.Folder, target string) (*Part, error) {
	return CreateSuccessor(folder, target, nil)
}

// CreateSuccessor is Create for a file that will replace old, unless that is nil.
func CreateSuccessor(folder *disk.Folder, target string, old fs.FileInfo) (*Part, error) {
	p := newPart(folder, target)
	create := func() error { return p.open(os.O_CREATE|os.O_EXCL, inherit.CreationMode(old)) }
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
		return nil, p.Fail(err)
	}
	// A record that outlived its part file must not vouch for this one.
	p.recorded = true
	if err := p.dropRecord(true); err != nil {
		p.Discard()
		return nil, err
	}
	return p, nil
}

func (p *Part) name() string { return p.stem + partSuffix }

// Conceal makes a part that an earlier run left as private as a new successor of old.
func (p *Part) Conceal(old fs.FileInfo) {
	if old != nil {
		_ = p.File.Chmod(inherit.CreationMode(old)) // some file systems have no modes
	}
}

// Fail words an error from writing the part file.
func (p *Part) Fail(err error) error {
	if errors.Is(err, ErrRaced) {
		return err
	}
	return p.folder.Fail("write", p.target, err)
}

// Reset empties the file, for a new start.
func (p *Part) Reset() error {
	if !p.isOurs() {
		return ErrRaced
	}
	if err := p.dropRecord(true); err != nil {
		return err
	}
	if err := p.File.Truncate(0); err != nil {
		return p.Fail(err)
	}
	_, err := p.File.Seek(0, io.SeekStart)
	return p.Fail(err)
}

// Reserve sets disk space aside, which makes writing faster and a full disk
// known at once.
func (p *Part) Reserve(size int64) error { return p.Fail(preallocate(p.File, size)) }

// Writer opens the file again, with a position of its own. The kernel's
// copying calls need one, so segments cannot share a descriptor.
func (p *Part) Writer(offset int64) (*os.File, error) {
	file, err := p.folder.OpenFile(p.name(), os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrRaced
	}
	if err != nil {
		return nil, p.Fail(err)
	}
	opened, err := file.Stat()
	if err == nil && !os.SameFile(opened, p.held) {
		err = ErrRaced
	}
	if err == nil {
		_, err = file.Seek(offset, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, p.Fail(err)
	}
	return file, nil
}

// Commit gives the file its final name, and closes it. old describes the file
// that it may replace, if any; any other there is [ErrTargetChanged]. On an
// error the part is still open.
func (p *Part) Commit(modTime time.Time, old fs.FileInfo, sync bool) error {
	// A network file system reports a failed write only when asked.
	if err := flush(p.File); err != nil {
		return p.Fail(err)
	}
	if !p.isOurs() {
		return ErrRaced
	}
	// Some file systems keep no times, and the bytes are still right.
	_ = setModTime(p.folder.Root(), p.name(), p.File, modTime)
	if sync || old != nil {
		if err := p.File.Sync(); err != nil {
			return p.Fail(err)
		}
		if !p.isOurs() { // that may have taken long
			return ErrRaced
		}
	}
	present, _ := p.folder.Lstat(p.target)
	if present != nil && !IsUntouched(old, present) {
		return ErrTargetChanged
	}
	replaced := cmp.Or(present, old)
	if replaced != nil && replaced.Mode().IsRegular() {
		inherit.From(replaced, p.File)
	}
	// After the rename, the lock no longer guards the record's name.
	if err := p.dropRecord(false); err != nil {
		return err
	}
	if err := p.rename(); err != nil {
		return p.Fail(err)
	}
	if sync {
		p.syncFolder()
	}
	p.closeFiles()
	return nil
}

// syncFolder is best effort: Windows and some file systems cannot do it.
func (p *Part) syncFolder() {
	if dir, err := p.folder.Root().Open(filepath.Dir(p.target)); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
}

// Discard removes the file and its record.
func (p *Part) Discard() {
	if p.File != nil && p.isOurs() {
		_ = p.dropRecord(false)
		_ = p.folder.Root().Remove(p.name())
	}
	p.closeFiles()
}

// Close unlocks the file, and leaves it for a later run.
func (p *Part) Close() {
	if p.File != nil && p.unlocked && p.isOurs() {
		// So that the next run need not wait to see that it is abandoned.
		_ = setModTime(p.folder.Root(), p.name(), p.File, time.Now().Add(-time.Hour))
	}
	p.closeFiles()
}

func (p *Part) closeFiles() {
	for _, file := range []**os.File{&p.recordFile, &p.File} {
		if *file != nil {
			(*file).Close()
			*file = nil
		}
	}
}

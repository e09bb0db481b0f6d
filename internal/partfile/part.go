// Package partfile keeps an unfinished download on disk: the part file, its
// record, its lock, and the rename that gives it the final name.
package partfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/internal/filename"
	"github.com/fetch/fetch/internal/retry"
)

const (
	partSuffix   = ".fetch-part"
	recordSuffix = ".fetch-record"
	lockPoll     = 50 * time.Millisecond
)

// ErrRaced reports that another process got to the target first. The caller
// should look at the target again.
var ErrRaced = errors.New("another process is using the file")

// Part is a locked part file.
type Part struct {
	// File is open for reading and writing.
	File *os.File

	folder     *Folder
	target     string
	stem       string
	recorded   bool
	recordFile *os.File
}

// IsSideFile reports whether name could be another download's part or record.
func IsSideFile(name string) bool {
	return strings.HasSuffix(name, partSuffix) || strings.HasSuffix(name, recordSuffix)
}

func newPart(folder *Folder, target string) *Part {
	dir, base := filepath.Split(target)
	return &Part{folder: folder, target: target, stem: dir + filename.Shorten(base, filename.MaxLength-len(recordSuffix))}
}

// Exists reports whether target has a part file.
func Exists(folder *Folder, target string) bool {
	info, _ := folder.Lstat(newPart(folder, target).stem + partSuffix)
	return info != nil
}

// Find returns target's part file, or nil if it has none. While another
// process holds the file, Find calls waiting once, and waits for as long as
// the file has changed within patience.
func Find(ctx context.Context, folder *Folder, target string, patience time.Duration, waiting func()) (*Part, error) {
	p := newPart(folder, target)
	for start, told := time.Now(), false; ; told = true {
		info, err := folder.Lstat(p.stem + partSuffix)
		if info == nil {
			return nil, err
		}
		if !info.Mode().IsRegular() {
			return nil, fault.New(fault.ErrBlocked, "%s is not a regular file; remove it", folder.Join(p.stem+partSuffix))
		}
		switch err := p.open(0); {
		case err == nil:
			p.recorded = true
			return p, nil
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case !errors.Is(err, ErrRaced):
			return nil, p.Fail(err)
		case time.Since(start) > patience && time.Since(info.ModTime()) > patience:
			return nil, fault.New(fault.ErrBlocked, "another process holds %s and has stopped writing to it", folder.Join(p.stem+partSuffix))
		case !told:
			waiting()
		}
		if err := retry.Sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
}

// Create makes target's part file, and the folders above it.
func Create(folder *Folder, target string) (*Part, error) {
	p := newPart(folder, target)
	err := p.open(os.O_CREATE | os.O_EXCL)
	if errors.Is(err, fs.ErrNotExist) {
		if err := folder.MkdirAll(filepath.Dir(target)); err != nil {
			return nil, err
		}
		err = p.open(os.O_CREATE | os.O_EXCL)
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

func (p *Part) open(flag int) error {
	file, err := p.folder.openFile(p.stem+partSuffix, os.O_RDWR|flag)
	if err != nil {
		return err
	}
	// The previous holder may have renamed or removed the file meanwhile.
	if !tryLock(file) || !p.isNamed(file) {
		file.Close()
		return ErrRaced
	}
	p.File = file
	return nil
}

func (p *Part) isNamed(file *os.File) bool {
	held, err := file.Stat()
	named, _ := p.folder.Lstat(p.stem + partSuffix)
	return err == nil && named != nil && os.SameFile(held, named)
}

// Fail words an error from writing the part file.
func (p *Part) Fail(err error) error { return p.folder.fail("write", p.target, err) }

// Reset empties the file, for a new start.
func (p *Part) Reset() error {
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
	file, err := p.folder.openFile(p.stem+partSuffix, os.O_WRONLY)
	if err != nil {
		return nil, p.Fail(err)
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		file.Close()
		return nil, p.Fail(err)
	}
	return file, nil
}

// Commit gives the file its final name, and closes it. old describes the file
// that it may replace; if that is nil and one has appeared, Commit returns
// ErrRaced. On an error the part is still open.
func (p *Part) Commit(modTime time.Time, old fs.FileInfo, sync bool) error {
	root := p.folder.root
	// A network file system reports a failed write only when asked.
	if err := flush(p.File); err != nil {
		return p.Fail(err)
	}
	// Some file systems keep neither times nor modes, and the bytes are still right.
	_ = setModTime(root, p.stem+partSuffix, p.File, modTime)
	if old != nil && old.Mode().IsRegular() {
		_ = p.File.Chmod(old.Mode().Perm())
	}
	if sync || old != nil {
		if err := p.File.Sync(); err != nil {
			return p.Fail(err)
		}
	}
	if old == nil {
		if appeared, _ := p.folder.Lstat(p.target); appeared != nil {
			return ErrRaced
		}
	}
	// After the rename, the lock no longer guards the record's name.
	if err := p.dropRecord(false); err != nil {
		return err
	}
	if err := root.Rename(p.stem+partSuffix, p.target); err != nil {
		return p.Fail(err)
	}
	if sync {
		p.syncFolder()
	}
	p.Close()
	return nil
}

// syncFolder is best effort: Windows and some file systems cannot do it.
func (p *Part) syncFolder() {
	if dir, err := p.folder.root.Open(filepath.Dir(p.target)); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
}

// Discard removes the file and its record.
func (p *Part) Discard() {
	if p.File != nil {
		_ = p.dropRecord(false)
		_ = p.folder.root.Remove(p.stem + partSuffix)
		p.Close()
	}
}

// Close unlocks the file, and leaves it for a later run.
func (p *Part) Close() {
	for _, file := range []**os.File{&p.recordFile, &p.File} {
		if *file != nil {
			(*file).Close()
			*file = nil
		}
	}
}

package partfile

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/disk"
)

const (
	lockPoll = 50 * time.Millisecond
	// Where there are no locks, a part that has been still for this long is taken
	// for abandoned. Being wrong costs its writer a new start, and no wrong byte.
	abandonedAfter = 10 * time.Second
)

// errNoLocks reports a file system that has none, such as NFS without its lock daemon.
var errNoLocks = errors.New("the file system has no locks")

// lock is a variable so that tests can stand in for such a file system.
var lock = tryLock

// Find returns target's part file, or nil if it has none. While another
// process holds the file, Find calls waiting once, and waits for as long as
// the file has changed within patience.
func Find(ctx context.Context, folder *disk.Folder, target string, patience time.Duration, waiting func()) (*Part, error) {
	p := newPart(folder, target)
	var rival activity
	for told := false; ; told = true {
		info, err := folder.Lstat(p.name())
		if info == nil {
			return nil, err
		}
		if !info.Mode().IsRegular() {
			return nil, fault.New(fault.ErrBlocked, "%s is not a regular file; remove it", folder.Join(p.name()))
		}
		still := rival.stillFor(info)
		err = p.take(max(still, time.Since(info.ModTime())) > abandonedAfter)
		switch {
		case err == nil:
			return p, nil
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case !errors.Is(err, ErrRaced):
			return nil, p.Fail(err)
		case still > patience && !p.unlocked:
			return nil, fault.New(fault.ErrBlocked, "another process holds %s and has stopped writing to it", folder.Join(p.name()))
		case !told:
			waiting()
		}
		err = pause.For(ctx, lockPoll)
		if err != nil {
			return nil, err
		}
	}
}

// activity watches a file by our own clock, since a file server's may differ.
type activity struct {
	last  fs.FileInfo
	since time.Time
}

func (a *activity) stillFor(info fs.FileInfo) time.Duration {
	if !IsUntouched(a.last, info) {
		a.last, a.since = info, time.Now()
	}
	return time.Since(a.since)
}

// IsUntouched reports that now is the file that before described, with no sign of a write.
func IsUntouched(before, now fs.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// take makes an existing part ours.
func (p *Part) take(abandoned bool) error {
	err := p.open(0, 0)
	if err != nil {
		return err
	}
	p.recorded = true
	switch {
	case !p.unlocked:
		return nil
	case abandoned:
		return p.adoptCopy()
	}
	p.closeFiles()
	return ErrRaced
}

func (p *Part) open(flag int, mode fs.FileMode) error {
	file, err := p.folder.OpenFile(p.name(), os.O_RDWR|flag, mode)
	if err != nil {
		return err
	}
	p.held, err = file.Stat()
	if err == nil {
		err = lock(file)
	}
	p.unlocked = errors.Is(err, errNoLocks)
	// The previous holder may have renamed or removed the file meanwhile.
	if err != nil && !p.unlocked || !p.isOurs() {
		file.Close()
		return ErrRaced
	}
	p.File = file
	return nil
}

// isOurs reports that the part's name still leads to the file that we hold. Once
// it does not, the name and the record are another's.
func (p *Part) isOurs() bool { return p.isAt(p.name()) }

func (p *Part) isAt(name string) bool {
	named, _ := p.folder.Lstat(name)
	return named != nil && os.SameFile(p.held, named)
}

// adoptCopy puts a new file in the place of one that no lock protects, and
// whose writer might yet wake up.
func (p *Part) adoptCopy() error {
	record, usable := p.Load()
	old := p.File
	defer old.Close()
	p.File = nil
	err := p.dropRecord(true)
	if err == nil {
		err = p.folder.Root().Remove(p.name())
	}
	if err == nil {
		err = p.open(os.O_CREATE|os.O_EXCL, p.held.Mode().Perm())
	}
	if errors.Is(err, fs.ErrExist) {
		return ErrRaced
	}
	if err != nil || !usable {
		return err
	}
	if copyRanges(p.File, old, record.Have) == nil && p.Save(record) == nil {
		return nil
	}
	return p.Reset()
}

func copyRanges(to, from *os.File, ranges []Range) error {
	for _, r := range ranges {
		_, err := io.CopyN(io.NewOffsetWriter(to, r[0]), io.NewSectionReader(from, r[0], r[1]-r[0]), r[1]-r[0])
		if err != nil {
			return err
		}
	}
	return nil
}

// rename gives the final name to our own file, and never to a rival's.
func (p *Part) rename() error {
	root := p.folder.Root()
	if !p.unlocked {
		return root.Rename(p.name(), p.target)
	}
	// A rival may take the name at any moment, so the file is checked where none looks.
	aside := filepath.Join(filepath.Dir(p.target), rand.Text()+partSuffix)
	err := root.Rename(p.name(), aside)
	if err != nil {
		return err
	}
	err = ErrRaced
	if p.isAt(aside) {
		err = root.Rename(aside, p.target)
	}
	if err != nil {
		_ = root.Remove(aside)
	}
	return err
}

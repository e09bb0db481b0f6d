package partfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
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
func Find(ctx context.Context, folder *disk.Folder, target string, patience time.Duration, waiting func()) (*Draft, error) {
	d := newDraft(folder, target)
	var rival activity
	for told := false; ; told = true {
		info, err := folder.Lstat(d.name())
		if info == nil {
			return nil, err
		}
		if !filekind.IsFile(info) {
			return nil, fault.New(fault.ErrBlocked, "%s is not a regular file; remove it", folder.Join(d.name()))
		}
		still := rival.stillFor(info)
		err = d.take(max(still, time.Since(info.ModTime())) > abandonedAfter)
		switch {
		case err == nil:
			return d, nil
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case !errors.Is(err, ErrRaced):
			return nil, d.fail(err)
		case still > patience && !d.unlocked:
			return nil, fault.New(fault.ErrBlocked, "another process holds %s and has stopped writing to it", folder.Join(d.name()))
		case !told:
			waiting()
		}
		err = pause.For(ctx, lockPoll)
		if err != nil {
			return nil, err
		}
	}
}

// Lock returns target's part file, which it makes if there is none, for use as a lock between
// processes. It waits as [Find] does. Discard releases it.
func Lock(ctx context.Context, folder *disk.Folder, target string, patience time.Duration, waiting func()) (*Draft, error) {
	for {
		d, err := Find(ctx, folder, target, patience, waiting)
		if d == nil && err == nil {
			d, err = Create(folder, target, 0o666)
		}
		if !errors.Is(err, ErrRaced) {
			return d, err
		}
	}
}

// Borrow returns owner's part file, to be committed as target. It returns nil
// if there is none, or another process may be using it.
func Borrow(folder *disk.Folder, owner, target string) *Draft {
	d := newDraft(folder, owner)
	d.target = target
	info, _ := folder.Lstat(d.name())
	isFile := info != nil && filekind.IsFile(info)
	if !isFile || d.take(time.Since(info.ModTime()) > abandonedAfter) != nil {
		return nil
	}
	return d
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
func (d *Draft) take(abandoned bool) error {
	err := d.open(0, 0)
	if err != nil {
		return err
	}
	d.recorded = true
	switch {
	case !d.unlocked:
		return nil
	case abandoned:
		return d.adoptCopy()
	}
	d.closeFiles()
	return ErrRaced
}

func (d *Draft) open(flag int, mode fs.FileMode) error {
	file, err := d.folder.OpenFile(d.name(), os.O_RDWR|flag, mode)
	if err != nil {
		return err
	}
	d.held, err = file.Stat()
	if err == nil {
		err = lock(file)
	}
	d.unlocked = errors.Is(err, errNoLocks)
	// The previous holder may have renamed or removed the file meanwhile.
	lostRace := err != nil && !d.unlocked || !d.isOurs()
	if lostRace {
		file.Close()
		return ErrRaced
	}
	d.file = file
	return nil
}

// isOurs reports that the part's name still leads to the file that we hold. Once
// it does not, the name and the record are another's.
func (d *Draft) isOurs() bool { return d.isAt(d.name()) }

func (d *Draft) isAt(name string) bool {
	named, _ := d.folder.Lstat(name)
	return named != nil && os.SameFile(d.held, named)
}

// adoptCopy puts a new file in the place of one that no lock protects, and
// whose writer might yet wake up.
func (d *Draft) adoptCopy() error {
	record, usable := d.Record()
	old := d.file
	defer old.Close()
	d.file = nil
	err := d.dropRecord(true)
	if err == nil {
		err = d.folder.Root().Remove(d.name())
	}
	if err == nil {
		err = d.open(os.O_CREATE|os.O_EXCL, d.held.Mode().Perm())
	}
	if errors.Is(err, fs.ErrExist) {
		return ErrRaced
	}
	if err != nil || !usable {
		return err
	}
	if copyRanges(d.file, old, record.Have) == nil && d.Checkpoint(record) == nil {
		return nil
	}
	return d.Reset()
}

func copyRanges(to, from *os.File, ranges []Range) error {
	for _, r := range ranges {
		_, err := io.CopyN(io.NewOffsetWriter(to, r.Offset), io.NewSectionReader(from, r.Offset, r.End-r.Offset), r.End-r.Offset)
		if err != nil {
			return err
		}
	}
	return nil
}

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
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/disk"
)

const (
	lockPoll = 50 * time.Millisecond
	// Where there are no locks, a part that has not changed for this long counts as
	// abandoned. If that is wrong, its writer has to start again, but saves no wrong byte.
	abandonedAfter = 10 * time.Second
)

// errNoLocks reports a file system that has none, such as NFS without its lock daemon.
var errNoLocks = errors.New("the file system has no locks")

// lock is a variable so that tests can simulate such a file system.
var lock = tryLock

// Find locks and returns target's part file, or nil if it has none. If another process holds the
// file, Find calls waiting once, and waits until that releases it, or has not changed it for timeout.
// It removes a part that is not the user's own, and a record whose part is gone. It may miss a part
// that another process has made lately, but not once [Create] has failed for that with [ErrRaced].
func Find(ctx context.Context, folder *disk.Folder, target string, timeout time.Duration, waiting func()) (*Draft, error) {
	if !folder.MayHaveSideFiles(target) {
		return nil, nil
	}
	d := newDraft(folder, target)
	var holder idleTimer
	for reported := false; ; reported = true {
		info, err := folder.Lstat(d.name())
		if err != nil {
			return nil, err
		}
		if info == nil {
			d.removeStrayRecord()
			return nil, nil
		}
		if !filekind.IsFile(info) {
			return nil, fault.New(fault.ErrBlocked, "%s is not a regular file; remove it", folder.Join(d.name()))
		}
		idle := holder.idleFor(info)
		err = d.acquire(max(idle, time.Since(info.ModTime())) > abandonedAfter)
		switch {
		case err == nil:
			return d, nil
		case errors.Is(err, fs.ErrNotExist):
			return nil, nil
		case errors.Is(err, errForeign):
			return nil, d.removeForeign()
		case !errors.Is(err, ErrRaced):
			d.closeFiles()
			return nil, d.fail(err)
		case idle > timeout && !d.unlocked:
			return nil, fault.New(fault.ErrBlocked, "another process holds %s and has stopped writing to it", folder.Join(d.name()))
		case !reported:
			waiting()
		}
		err = pause.For(ctx, lockPoll)
		if err != nil {
			return nil, err
		}
	}
}

// removeStrayRecord removes a record that has outlived its part file. It makes a part for
// that, since only the holder of the part may touch the record. A failure leaves it for a later run.
func (d *Draft) removeStrayRecord() {
	if record, _ := d.folder.Lstat(d.recordName()); record == nil {
		return
	}
	if held, err := Create(d.folder, d.target, filemode.Private); err == nil {
		held.Discard()
	}
}

// Lock returns target's part file, which it makes if there is none, for use as a lock between
// processes. It waits as [Find] does. Discard releases it.
func Lock(ctx context.Context, folder *disk.Folder, target string, timeout time.Duration, waiting func()) (*Draft, error) {
	for {
		d, err := Find(ctx, folder, target, timeout, waiting)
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
	if !isFile || d.acquire(time.Since(info.ModTime()) > abandonedAfter) != nil {
		d.closeFiles()
		return nil
	}
	return d
}

// idleTimer measures how long a file has been unchanged. It uses our own clock, since a file server's may differ.
type idleTimer struct {
	last  fs.FileInfo
	since time.Time
}

func (a *idleTimer) idleFor(info fs.FileInfo) time.Duration {
	if !IsUntouched(a.last, info) {
		a.last, a.since = info, time.Now()
	}
	return time.Since(a.since)
}

// IsUntouched reports that now is the file that before described, with no sign of a write.
func IsUntouched(before, now fs.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

// acquire opens and locks an existing part. Without locks, it succeeds only if the part is abandoned.
// After any error but [ErrRaced], the part may still be open.
func (d *Draft) acquire(abandoned bool) error {
	err := d.open(0, 0)
	if err != nil {
		return err
	}
	d.recorded = true
	if d.unlocked && !abandoned {
		d.closeFiles()
		return ErrRaced
	}
	if err := d.checkOwner(); err != nil || !d.unlocked {
		return err
	}
	return d.replaceWithCopy()
}

func (d *Draft) open(flag int, mode fs.FileMode) error {
	file, err := d.folder.OpenFile(d.name(), os.O_RDWR|flag, mode)
	if err != nil {
		return err
	}
	d.lockedInfo, err = file.Stat()
	if err == nil {
		err = lock(file)
	}
	d.unlocked = errors.Is(err, errNoLocks)
	// The previous holder may have renamed or removed the file meanwhile.
	if lostRace := err != nil && !d.unlocked || !d.isOurs(); lostRace {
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
	return named != nil && os.SameFile(d.lockedInfo, named)
}

// replaceWithCopy replaces an abandoned part with a copy of it. No lock protects
// the old file, and its writer might yet resume.
func (d *Draft) replaceWithCopy() error {
	record, usable := d.Record()
	old := d.file
	defer old.Close()
	d.file = nil
	err := d.dropRecord(true)
	if err == nil {
		err = removeOpen(d.folder.Root(), d.name())
	}
	if err == nil {
		err = d.open(os.O_CREATE|os.O_EXCL, d.lockedInfo.Mode().Perm())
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

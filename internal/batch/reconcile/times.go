package reconcile

import (
	"errors"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	// clockSlack is how far apart two clocks that agree may seem, since times come in whole seconds.
	clockSlack = 2 * time.Second
	// clockTick is how far a file's time may lag the clock.
	clockTick = 20 * time.Millisecond
	// Zones differ by multiples of zoneStep, and from UTC by less than maxZone.
	zoneStep, maxZone = 15 * time.Minute, 15 * time.Hour
	// maxRefusals is how many files are tried before a server is taken to set no times. One may be another user's.
	maxRefusals = 4
)

// isSettled reports that any further change to a file would give it another time, in whole seconds.
func isSettled(info schemes.Info, now time.Time) bool {
	if info.ModTime.IsZero() {
		return false
	}
	if !info.Approximate {
		return version.Unsettled(info) <= 0 && !isSameSecond(info.ModTime, now.Add(-clockTick))
	}
	// A listing for people gives minutes, in a zone of its own.
	age := now.Sub(info.ModTime)
	intoStep := (age + maxZone + time.Minute) % zoneStep
	return age.Abs() > maxZone || intoStep > 3*time.Minute
}

func nextSecond(t time.Time) time.Time { return t.Truncate(time.Second).Add(time.Second + clockTick) }

// settle waits until a file that has only just changed can be told from its next version.
func (c *copier) settle(f *file) error {
	if c.dryRun || f.info.Approximate || f.info.ModTime.IsZero() {
		return nil
	}
	info := f.info
	if age := time.Since(info.ModTime); strings.HasPrefix(f.url.Scheme(), "ftp") && age.Abs() < maxZone {
		info.ModTime = info.ModTime.Add(age.Round(zoneStep)) // some servers give MDTM in their own zone
	}
	return pause.For(c.ctx, version.Unsettled(info))
}

// awaitNextSecond lets the second of f's last change pass, so that an upload has a later time.
func (c *copier) awaitNextSecond(f *file) error {
	now := time.Now()
	wait := nextSecond(c.lastChange(f, now)).Sub(now)
	if wait <= 0 || wait > clockSlack {
		return nil
	}
	return pause.For(c.ctx, wait)
}

// changeTime is [disk.Changed] of a local source, and otherwise zero.
func (c *copier) changeTime(f *file) time.Time {
	if !c.source.isLocal() {
		return time.Time{}
	}
	path, _ := disk.Path(f.url) // it was listed there
	return disk.Changed(path)
}

// lastChange prefers the time that no program can set, so that an old file put in f's place counts as new.
func (c *copier) lastChange(f *file, now time.Time) time.Time {
	changed, modified := c.changeTime(f), f.info.ModTime
	if changed.IsZero() || modified.After(changed) && modified.Before(now) {
		return modified
	}
	return changed
}

// timeFor returns the time for the copy of f, as it was opened. One that could yet
// stand for another version is put back, so that the next run looks again.
func timeFor(f *file, opened schemes.Info) time.Time {
	listed := f.info.ModTime
	isListedFiner := listed.Nanosecond() != 0 && opened.ModTime.Equal(listed.Truncate(time.Second)) // as on S3
	if isListedFiner || opened.ModTime.IsZero() && f.info.Approximate {
		opened = f.info
	}
	// A server's Date may lag by a second, as one that is cached does, but a later one is proof.
	date, _ := http.ParseTime(opened.Header.Get("Date"))
	if opened.ModTime.IsZero() || date.Unix() > opened.ModTime.Unix() || isSettled(opened, time.Now()) {
		return opened.ModTime
	}
	return opened.ModTime.Add(-clockSlack)
}

type answer int

const (
	unknown answer = iota
	yes
	no
)

// timeKeeping is whether the target keeps the times that it is given.
type timeKeeping struct {
	// mu guards the rest, and is held while the target is asked.
	mu       sync.Mutex
	known    answer
	refusals int
}

// keepsTimes tries on f's old file, which is dated otherwise than f. A run that may write nothing cannot find out.
func (c *copier) keepsTimes(f *file) answer {
	t := &c.times
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case !can[schemes.Dater](c.target):
		return no
	case t.known != unknown || c.dryRun:
		return t.known
	}
	moved, err := c.triesDating(c.target.URL.Join(f.path...), f.old.time())
	switch {
	case moved:
		t.known = yes
	case err == nil, errors.Is(err, errors.ErrUnsupported):
		t.known = no
	case !isRefusal(err):
	case t.refusals < maxRefusals:
		t.refusals++
		return no
	default:
		t.known = no
	}
	return t.known
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*schemes.StatusError](err)
	return (refused || errors.Is(err, fs.ErrPermission)) && !fault.IsTransient(err) && !errors.Is(err, fs.ErrNotExist)
}

// triesDating moves a file's time and puts it back, since some servers only say that they have.
func (c *copier) triesDating(u *uri.URL, was time.Time) (moved bool, err error) {
	old, trial := c.target.transfer(u), was.Add(clockSlack)
	if err := old.SetModTime(c.ctx, trial); err != nil {
		return false, err
	}
	info, err := old.Stat(c.ctx)
	moved = err == nil && isSameSecond(info.ModTime, trial)
	if moved {
		_ = old.SetModTime(c.ctx, was) // the file is about to be replaced
	}
	return moved, err
}

// keptTime reports whether the target keeps times, judging by the first upload to u that was given one.
func (c *copier) keptTime(u *uri.URL, given time.Time) bool {
	t := &c.times
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.known != unknown || given.IsZero() || c.target.hasKeys() {
		return t.known == yes
	}
	info, err := c.target.Site.Stat(c.ctx, u)
	switch {
	case err != nil:
	case isSameSecond(info.ModTime, given):
		t.known = yes
	default:
		t.known = no
	}
	return t.known == yes
}

package reconcile

import (
	"errors"
	"io/fs"
	"time"

	"github.com/fetch/fetch/internal/tree"
)

// This file decides whether a remote target has a file already. docs/sync.md has the rules as a table.

// maxHashed is the largest local file that is read in place of asking a store for its time.
const maxHashed = 1 << 20

// verdict is what one kind of evidence says of two files.
type verdict int

const (
	unclear verdict = iota
	same
	different
	// suspect is different, unless the evidence is not what it seems.
	suspect
)

// isUploaded goes by digests, then by times, and reads the files only if neither will tell.
func (c *copier) isUploaded(f *file) (bool, error) {
	if err := c.sharpenOld(f); err != nil || !f.mayBeOld() {
		return false, err
	}
	if f.info.Size == 0 && f.old.size == 0 && !f.old.is(rough) {
		return true, nil
	}
	bySum := sumOf(f.info).against(f.old.sum)
	byKept := unclear
	if bySum == unclear && f.info.Size > maxHashed && c.target.hasKeys() {
		byKept = c.byKeptTime(f)
	}
	if bySum == unclear && byKept != same {
		bySum = c.byLocalHash(f)
	}
	if bySum == same || bySum == different {
		return bySum == same, nil
	}
	byTime := byKept
	if byTime == unclear {
		byTime = c.byListedTime(f)
	}
	return c.conclude(f, byTime, bySum == suspect && !c.tagsMislead.Load())
}

// conclude lets the bytes settle a doubt. A check also reads what only a time speaks against.
func (c *copier) conclude(f *file, byTime verdict, isSuspect bool) (bool, error) {
	switch {
	case byTime == same && !isSuspect:
		return true, nil
	case byTime == different && !c.job.Check:
		return false, nil
	}
	equal, err := c.sameBytes(f)
	if equal && isSuspect {
		c.tagsMislead.Store(true)
	}
	return equal, err
}

// sharpenOld is sharpen for the target's file.
func (c *copier) sharpenOld(f *file) error {
	if !f.old.is(rough) && f.old.size >= 0 {
		return nil
	}
	info, err := c.target.Site.Stat(c.ctx, c.target.URL.Join(f.path...))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		f.old = nil
		return nil
	case err == nil && !info.ModTime.IsZero():
		f.old = &record{size: info.Size, modTime: info.ModTime.Unix(), sum: sumOf(info)}
	}
	return err
}

// byKeptTime asks a store for the time that the upload gave it. If that fails, there is other evidence.
func (c *copier) byKeptTime(f *file) verdict {
	info, _ := c.target.Site.Stat(c.ctx, c.target.URL.Join(f.path...))
	switch {
	case info.KeptTime.IsZero() || f.info.ModTime.IsZero() || f.info.Approximate:
		return unclear
	case isSameSecond(info.KeptTime, f.info.ModTime) && !c.changeTime(f).After(f.old.time()):
		return same
	}
	return different
}

// byLocalHash is unclear for a file that cannot be read, which its copying will report.
func (c *copier) byLocalHash(f *file) verdict {
	algorithm := f.old.sum.hashName()
	if !c.source.isLocal() || algorithm == "" || f.old.sum.isGuess && c.tagsMislead.Load() {
		return unclear
	}
	found, _, err := c.source.hash(c.ctx, f.url, algorithm)
	if err != nil {
		return unclear
	}
	return newSum(found).against(f.old.sum)
}

func (c *copier) byListedTime(f *file) verdict {
	mayBeKept := !c.target.hasKeys() && !f.old.is(rough) && !f.old.time().IsZero()
	if mayBeKept && isSameSecond(f.info.ModTime, f.old.time()) {
		return same
	}
	now := time.Now()
	v := byUploadTime(c.lastChange(f, now), f.old.time(), f.info.Approximate || f.old.is(rough), now)
	if v == same && c.job.Check { // a later upload may be of anything
		return unclear
	}
	if v == different || !mayBeKept || !isSettled(f.info, now) {
		return v
	}
	switch c.keepsTimes(f) {
	case yes:
		return different
	case no:
		return v
	}
	return unclear
}

// byUploadTime judges a target whose time is that of its upload, by a source that last changed then.
func byUploadTime(changed, uploaded time.Time, eitherIsRough bool, now time.Time) verdict {
	soon := now.Add(clockSlack)
	switch {
	case changed.IsZero() || uploaded.IsZero():
		return unclear
	case eitherIsRough && uploaded.Sub(changed) > tree.RoughSlack:
		return same
	case eitherIsRough, uploaded.After(soon), changed.After(soon): // a clock is wrong, or in another zone
		return unclear
	case uploaded.Unix() > changed.Unix():
		return same
	}
	return different
}

func isSameSecond(a, b time.Time) bool { return !a.IsZero() && !b.IsZero() && a.Unix() == b.Unix() }

package walk

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// RoughSlack is the most by which an approximate time in a listing can be wrong: it may give only the day, in any zone.
const RoughSlack = 48 * time.Hour

var errUndated = fault.New(errors.ErrUnsupported, "the server does not tell when it last changed, so its age is unknown")

// ErrAgeOfOne refuses a period for a URL that stands for one file.
var ErrAgeOfOne = fault.Invalid("a choice by age applies only to the files of a folder")

// Period chooses files by the time of their last change. A zero bound is none.
type Period struct{ After, Before time.Time }

// IsZero reports that the period lets everything through.
func (p Period) IsZero() bool { return p.After.IsZero() && p.Before.IsZero() }

// Holds reports whether t is known to be in the period.
func (p Period) Holds(t time.Time) bool {
	if t.IsZero() {
		return p.IsZero()
	}
	return t.After(p.After) && (p.Before.IsZero() || t.Before(p.Before))
}

// MaxBehind is how far the westernmost time zone is behind UTC.
const MaxBehind = 12 * time.Hour

// UnknownZone is the warning for a file whose age is in doubt.
const UnknownZone = "the server's time zone is unknown, so its files may be up to 12 hours newer than it says"

// MayHold is [Period.Holds] for a time in an unknown zone. It misses no file as too old.
func (p Period) MayHold(t time.Time) bool {
	return t.Add(MaxBehind).After(p.After) && Period{Before: p.Before}.Holds(t)
}

// IsNear reports that t is within slack of a bound.
func (p Period) IsNear(t time.Time, slack time.Duration) bool {
	isNear := func(bound time.Time) bool { return !bound.IsZero() && t.Sub(bound).Abs() < slack }
	return isNear(p.After) || isNear(p.Before)
}

// excludes reports whether a file is outside the period. It never excludes a
// folder, whose time says nothing about its content.
func (p Period) excludes(info schemes.Info) (bool, error) {
	switch {
	case p.IsZero(), info.Mode.IsDir():
		return false, nil
	case info.ModTime.IsZero() && info.Mode.IsRegular():
		return false, errUndated
	}
	return !p.Holds(info.ModTime), nil
}

// needsStat reports whether the listed time is missing, or too rough to decide by.
// A symlink's listed time is its own, and not its target's.
func (p Period) needsStat(info schemes.Info) bool {
	if !info.Mode.IsRegular() {
		return info.Mode.Type() == fs.ModeSymlink
	}
	return info.ModTime.IsZero() || info.Approximate && p.IsNear(info.ModTime, RoughSlack)
}

// findTimes stats each wanted entry of f whose listed time is not good enough for the period.
func (w *Walker) findTimes(ctx context.Context, f *folder, entries []schemes.Info) {
	if w.Period.IsZero() {
		return
	}
	needsStat := func(e schemes.Info) bool { return w.Period.needsStat(e) && !w.entryOf(f, e).Filtered }
	updateEach(entries, w.Parallel, needsStat, func(e *schemes.Info) {
		e.ModTime = time.Time{} // if Stat gives no time, the rough one must not decide
		w.statEntry(ctx, e)
	})
}

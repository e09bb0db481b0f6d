package walk

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/schemes"
)

// Filter chooses entries by name, in any case. A glob with a slash is matched against
// the path below the start, and any other against each name in that path. A glob
// that matches a folder covers all below it.
type Filter struct {
	// Include, if not empty, lists the only files wanted.
	Include []string
	// Exclude lists files and folders that are not wanted.
	Exclude []string
}

// Validate checks the globs.
func (f Filter) Validate() error { return validate(slices.Concat(f.Include, f.Exclude)) }

// IsZero reports that the filter lets everything through.
func (f Filter) IsZero() bool { return len(f.Include)+len(f.Exclude) == 0 }

// Allows reports whether the file or folder at that path is wanted.
func (f Filter) Allows(path []string, isFolder bool) bool {
	if anyCovers(f.Exclude, path, isFolder) {
		return false
	}
	return isFolder || len(f.Include) == 0 || anyCovers(f.Include, path, false)
}

// Protects reports that the entry at path must not be removed, because an exclude matches it as rsync
// reads patterns: one that does not start with a slash matches at any depth, and ** crosses slashes anywhere.
func (f Filter) Protects(path []string, isFolder bool) bool {
	return slices.ContainsFunc(f.Exclude, func(text string) bool {
		g := parseGlob(text)
		if innerStars().MatchString(g.pattern) {
			g.pattern, g.isPath = crossSlashes(g.pattern), true
		}
		if g.isPath && !g.isAnchored {
			g.pattern = anyFolders + "/" + g.pattern
		}
		return g.covers(path, isFolder)
	})
}

// innerStars matches a ** that is only part of a name.
var innerStars = lazyregexp.New(`[^/]\*\*|\*\*[^/]`)

// crossSlashes makes each ** within a name match across slashes.
func crossSlashes(pattern string) string {
	names := strings.Split(pattern, "/")
	for i, name := range names {
		if name != anyFolders {
			names[i] = strings.ReplaceAll(name, anyFolders, "{*,*/**/*}")
		}
	}
	return strings.Join(names, "/")
}

// glob is one pattern of a filter.
type glob struct {
	// pattern is in lower case, and has no slash at either end.
	pattern string
	// isAnchored says that it started with "/" or "./", and folderOnly that it ended in a slash.
	isPath, isAnchored, folderOnly bool
}

// posixClasses expands the classes, as in [[:digit:]], that rsync and shells have. Case is ignored here too.
var posixClasses = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(
		"[:digit:]", "0-9", "[:xdigit:]", "0-9a-f", "[:alpha:]", "a-z", "[:lower:]", "a-z", "[:upper:]", "a-z", "[:alnum:]", "0-9a-z",
		"[:blank:]", " \t", "[:space:]", " \t-\r", "[:cntrl:]", "\x01-\x1f\x7f", "[:graph:]", `\!-~`, "[:print:]", " -~", "[:punct:]", "\\!-.:-@\\[-`\\{-~",
	)
})

func parseGlob(text string) (g glob) {
	text, g.folderOnly = strings.CutSuffix(strings.ToLower(text), "/")
	if strings.Contains(text, "[:") {
		text = posixClasses().Replace(text)
	}
	for strings.HasPrefix(text, "/") || strings.HasPrefix(text, "./") {
		_, text, _ = strings.Cut(text, "/")
		g.isAnchored = true
	}
	g.pattern, g.isPath = text, g.isAnchored || strings.Contains(text, "/")
	return g
}

func anyCovers(globs, path []string, isFolder bool) bool {
	return slices.ContainsFunc(globs, func(text string) bool { return parseGlob(text).covers(path, isFolder) })
}

// covers reports that g matches the entry at path, or a folder above it.
func (g glob) covers(path []string, isFolder bool) bool {
	if g.folderOnly && !isFolder {
		path = path[:len(path)-1]
	}
	for i, subject := range path {
		if g.isPath {
			subject = strings.Join(path[:i+1], "/")
		}
		if doublestar.MatchUnvalidated(g.pattern, strings.ToLower(subject)) {
			return true
		}
	}
	return false
}

// rulesOut reports whether the filter rejects the file at path, no matter which of its folders a walk starts at.
func (f Filter) rulesOut(path []string) bool {
	isPath := func(text string) bool { return parseGlob(text).isPath }
	if anyCovers(slices.DeleteFunc(slices.Clone(f.Exclude), isPath), path[len(path)-1:], false) {
		return true
	}
	return len(f.Include) > 0 && !slices.ContainsFunc(f.Include, isPath) && !anyCovers(f.Include, path, false)
}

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

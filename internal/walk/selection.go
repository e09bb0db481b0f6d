package walk

import (
	"context"
	"io/fs"
	"iter"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// ErrNoMatch reports a pattern or a filter that chose nothing.
var ErrNoMatch = fault.New(fs.ErrNotExist, "no file matches")

// Selection is a caller's choice of the files that a URL stands for.
type Selection struct {
	Recursive, Glob, Links bool
	// These are as in [Walker].
	Filter   Filter
	Period   Period
	Depth    int
	SumsName string
	Parallel int
	Thorough bool
}

// Expands reports that one URL may stand for many files.
func (s Selection) Expands() bool { return s.Recursive || s.Glob || s.Links }

// Walk is a walker and the folder at which it starts.
type Walk struct {
	Walker *Walker
	Start  *uri.URL
	// HasPattern says that the URL had one, which is now the walker's.
	HasPattern bool

	// expansion, if not nil, gives the paths in place of a listing. The walker's
	// pattern then applies below those of them that are folders.
	expansion *expansion
	recursive bool
}

// WalkOf returns the walk of u.
func (s Selection) WalkOf(remote Remote, u *uri.URL) (walk Walk, err error) {
	w := &Walker{Remote: remote, Filter: s.Filter, Period: s.Period, Depth: s.Depth, SumsName: s.SumsName, Parallel: s.Parallel, Thorough: s.Thorough}
	walk = Walk{Walker: w, Start: u, recursive: s.Recursive}
	if s.Glob {
		walk.Start, w.Pattern, err = SplitGlob(u)
	}
	walk.HasPattern = w.Pattern != nil
	if walk.HasPattern && s.SumsName == "" { // a folder's checksum file is found in its listing
		walk.expansion, err = expand(w.Pattern)
	}
	if !walk.HasPattern || walk.expansion != nil {
		w.Pattern = Children()
	} else if err == nil {
		w.unmatched, err = alternativesOf(w.Pattern)
	}
	for i := 0; i < len(w.Pattern) && err == nil; i++ {
		w.Pattern[i], err = expandRanges(w.Pattern[i])
	}
	if s.Recursive {
		w.Pattern = w.Pattern.Deep()
	}
	return walk, err
}

// Entries yields what is selected below u, each named by its path with slashes. An
// error is yielded in place of its entry, and the walk goes on.
func (s Selection) Entries(ctx context.Context, remote Remote, u *uri.URL) iter.Seq2[schemes.Info, error] {
	return func(yield func(schemes.Info, error) bool) {
		walk, err := s.WalkOf(remote, u)
		if err != nil {
			yield(schemes.Info{}, fault.Before("list", u, err))
			return
		}
		var found bool
		for entry := range walk.Entries(ctx, true) {
			found = true
			entry.Name = strings.Join(entry.Path, "/")
			if isShown := !entry.Again && !entry.Untimely; isShown && !yield(entry.Info, fault.Before("list", entry.URL, entry.Err)) {
				return
			}
		}
		switch {
		case ctx.Err() != nil:
			yield(schemes.Info{}, fault.Before("list", u, ctx.Err()))
		case walk.HasPattern && !found:
			yield(schemes.Info{}, fault.Before("list", u, ErrNoMatch))
		default:
			for err := range walk.Missing() {
				if !yield(schemes.Info{}, fault.Before("list", u, err)) {
					return
				}
			}
		}
	}
}

// CheckOne returns an error if the selection means more, or less, than the one file at u. It allows options
// that make no difference, so that a program can give the same ones to a listing and to each file in it.
func (s Selection) CheckOne(u *uri.URL) error {
	const batchOnly = "%s applies only to a batch or a listing, and this call takes one file"
	path := filename.Segments(u)
	name := path[len(path)-1]
	mayBePage := name == "" || htmlpage.IsPageName(name)
	switch {
	case s.SumsName != "":
		return fault.Invalid("a tree's checksum files apply only to a batch with recursion or a pattern")
	case !s.Period.IsZero():
		return ErrAgeOfOne
	case s.Recursive && name == "":
		return fault.Invalid(batchOnly, "recursion")
	case s.Glob && hasPattern(u):
		return fault.Invalid(batchOnly, "a pattern")
	case s.Links && mayBePage:
		return fault.Invalid(batchOnly, "taking a page's links")
	case !s.Filter.IsZero() && s.Filter.rulesOut(path):
		return fault.Invalid("the patterns to include and exclude leave out %s", name)
	}
	return nil
}

func hasPattern(u *uri.URL) bool {
	_, pattern, err := SplitGlob(u)
	return pattern != nil || err != nil
}

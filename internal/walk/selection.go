package walk

import (
	"context"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/dispatch"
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
	// AlwaysLists matches even a pattern with only braces against listings, since a path that is just asked for may lead through a symlink.
	AlwaysLists bool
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
	if needsListing := s.AlwaysLists || s.SumsName != ""; walk.HasPattern && !needsListing { // a folder's checksum file is found in its listing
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

// Counts reports a pattern that has a count such as {1..12} and no wildcard. Its entries come in the order of the count.
func (w Walk) Counts() bool { return w.expansion != nil && w.expansion.hasRanges }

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
			if isShown := !entry.Again && !entry.OutsidePeriod; isShown && !yield(entry.Info, fault.Before("list", entry.URL, entry.Err)) {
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
	if choosesNothing := s.SumsName == "" && s.Period.IsZero() && s.Filter.IsZero() && !s.Expands(); choosesNothing {
		return nil
	}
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

// expansionPageSize is how many expanded paths are handled at a time.
const expansionPageSize = 64

// expansion is a pattern that has braces and no wildcard, so its paths are known without a listing.
type expansion struct {
	// paths has a zero byte between names, since a slash may be a name's own.
	paths     braceExpr
	hasRanges bool
}

// expand parses pattern as an expansion. It returns nil if the pattern has a wildcard.
func expand(pattern Pattern) (*expansion, error) {
	s := &braceParser{rest: strings.Join(pattern, "\x00")}
	paths := s.parse(false)
	switch {
	case s.hasWildcard:
		return nil, nil
	case paths.size() > maxExpanded:
		return nil, fault.New(schemes.ErrTooLarge, "the pattern stands for more than the limit of 10 million URLs")
	}
	return &expansion{paths, s.hasRanges}, nil
}

// Entries yields what the walk selects. wantsInfo says that each entry must have
// its size, time and type, as in a listing.
func (w Walk) Entries(ctx context.Context, wantsInfo bool) iter.Seq[Entry] {
	if w.expansion == nil {
		return w.Walker.Walk(ctx, w.Start)
	}
	return func(yield func(Entry) bool) {
		needsStat := wantsInfo || !w.expansion.hasRanges || w.recursive || !w.Walker.Period.IsZero()
		for page := range w.expandedPages(ctx) {
			updateEach(page, w.Walker.Parallel, func(Entry) bool { return needsStat }, func(e *Entry) { w.stat(ctx, e) })
			for _, e := range page {
				if ctx.Err() != nil || !w.offerExpanded(ctx, e, yield) {
					return
				}
			}
		}
	}
}

func (w Walk) expandedPages(ctx context.Context) iter.Seq[[]Entry] {
	return func(yield func([]Entry) bool) {
		var page []Entry
		for text := range w.expansion.paths.texts {
			if ctx.Err() != nil {
				return
			}
			path := strings.Split(text, "\x00")
			if !w.mayBeWanted(path) {
				continue
			}
			info := schemes.Info{URL: w.Start.Join(path...), Name: path[len(path)-1], Size: -1, Approximate: true}
			if page = append(page, Entry{Info: info, Path: path}); len(page) < expansionPageSize {
				continue
			}
			if !yield(page) {
				return
			}
			page = nil
		}
		yield(page)
	}
}

// mayBeWanted is false for a path that no listing could have, or that the filter or the depth certainly excludes.
func (w Walk) mayBeWanted(path []string) bool {
	filter, depth := w.Walker.Filter, w.Walker.Depth
	for i, name := range path {
		isName := w.Start.Literal() || !slices.Contains([]string{"", ".", ".."}, name)
		if !isName || !filter.Allows(path[:i+1], i < len(path)-1 || w.recursive) {
			return false
		}
	}
	return depth == 0 || len(path) <= depth
}

// stat fills in the Info or the Err of an expanded path.
func (w Walk) stat(ctx context.Context, e *Entry) {
	info, err := w.Walker.Remote.Stat(ctx, e.URL)
	switch {
	case err != nil:
		e.Err = err
	case info.Mode.IsDir() || dispatch.LedToFolder(e.URL, info):
		e.Info = schemes.Info{URL: e.URL.Join(""), Name: e.Name, Size: -1, Mode: fs.ModeDir}
	default:
		info.Approximate = info.URL.Path() != e.URL.Path() // a version belongs to where a redirect led
		info.URL, info.Name = e.URL, e.Name
		e.Info = info
	}
}

func (w Walk) offerExpanded(ctx context.Context, e Entry, yield func(Entry) bool) (ok bool) {
	if e.Err != nil {
		return yield(e)
	}
	if !w.Walker.Filter.Allows(e.Path, e.Mode.IsDir()) {
		return true
	}
	e.OutsidePeriod, e.Err = w.Walker.Period.excludes(e.Info)
	if !yield(e) {
		return false
	}
	if !e.Mode.IsDir() || !w.recursive {
		return true
	}
	e.state = w.Walker.Pattern.add(nil, 0)
	for below := range w.Walker.Below(ctx, e) {
		if !yield(below) {
			return false
		}
	}
	return true
}

// alternative is a pattern with one of the values in its braces. Each must match: with
// "{train,test}/*.csv", a missing test is an error, though train has matches.
type alternative struct {
	pattern Pattern
	// start is the text before its first wildcard, which rules most paths out cheaply.
	start string
}

// alternativesOf returns one alternative for each value in braces, or nil if there is only one.
func alternativesOf(pattern Pattern) (alternatives []alternative, _ error) {
	var all braceExpr
	var afterWildcard bool
	for i, glob := range pattern {
		if i > 0 {
			all = all.withText("\x00")
		}
		s := &braceParser{rest: glob, keepsGlobs: true, afterWildcard: afterWildcard}
		all = append(all, s.parse(false)...)
		afterWildcard = afterWildcard || s.hasWildcard
	}
	switch size := all.size(); {
	case size == 1:
		return nil, nil
	case size > maxAlternatives:
		return nil, fault.New(schemes.ErrTooLarge, "the braces stand for more than the limit of %d values, for a pattern that needs a listing", maxAlternatives)
	}
	for text := range all.texts {
		text, err := expandRanges(text)
		if err != nil {
			return nil, err
		}
		start := text[:strings.IndexAny(text+"*", `*?[{\`)]
		// No listing has an empty name, so "{,old}/*" has no use for its first value.
		if globs := strings.Split(text, "\x00"); !slices.Contains(globs, "") {
			alternatives = append(alternatives, alternative{globs, start})
		}
	}
	return alternatives, nil
}

// noteEntry drops the alternatives that a listed path matches. isCutOff says that the walk
// does not go below that path, so any alternative that could match there is dropped too.
func (w *Walker) noteEntry(path []string, isCutOff bool) {
	if len(w.unmatched) == 0 {
		return
	}
	joined := strings.Join(path, "\x00")
	w.unmatched = slices.DeleteFunc(w.unmatched, func(a alternative) bool {
		shared := min(len(joined), len(a.start))
		if joined[:shared] != a.start[:shared] {
			return false
		}
		state := a.pattern.add(nil, 0)
		for _, name := range path {
			state = a.pattern.step(state, name)
		}
		return a.pattern.matched(state) || isCutOff && a.pattern.canMatchBelow(state)
	})
}

// Missing yields an error for each alternative in braces that the walk, which has ended, found no match for.
func (w Walk) Missing() iter.Seq[error] {
	return func(yield func(error) bool) {
		for _, a := range w.Walker.unmatched {
			if !yield(fault.New(fs.ErrNotExist, "no file matches %.200s", strings.Join(a.pattern, "/"))) {
				return
			}
		}
	}
}

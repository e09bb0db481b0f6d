package walk

import (
	"context"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
)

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
	e.Untimely, e.Err = w.Walker.Period.excludes(e.Info)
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

package walk

import (
	"context"
	"io/fs"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
)

// spelledPage is how many names are asked about at a time.
const spelledPage = 64

// spelled is a pattern of braces alone, whose paths are known without a listing.
type spelled struct {
	// paths has a zero byte between names, since a slash may be a name's own.
	paths     word
	hasCounts bool
}

// spell returns nil for a pattern that has a wildcard.
func spell(pattern Pattern) (*spelled, error) {
	s := &speller{rest: strings.Join(pattern, "\x00")}
	paths := s.word(false)
	switch {
	case s.hasWildcard:
		return nil, nil
	case paths.size() > maxSpelled:
		return nil, fault.New(schemes.ErrTooLarge, "the pattern stands for more than the limit of 10 million URLs")
	}
	return &spelled{paths, s.hasCounts}, nil
}

// Entries yields what the walk selects. describes says that each entry must be as good as a listing's.
func (w Walk) Entries(ctx context.Context, describes bool) iter.Seq[Entry] {
	if w.spelled == nil {
		return w.Walker.Walk(ctx, w.Start)
	}
	return func(yield func(Entry) bool) {
		looks := describes || !w.spelled.hasCounts || w.recursive || !w.Walker.Period.IsZero()
		for page := range w.spelledPages(ctx) {
			if looks {
				w.lookAt(ctx, page)
			}
			for _, e := range page {
				if ctx.Err() != nil || !w.offerSpelled(ctx, e, yield) {
					return
				}
			}
		}
	}
}

func (w Walk) spelledPages(ctx context.Context) iter.Seq[[]Entry] {
	return func(yield func([]Entry) bool) {
		var page []Entry
		for text := range w.spelled.paths.texts() {
			if ctx.Err() != nil {
				return
			}
			path := strings.Split(text, "\x00")
			if !w.mayTake(path) {
				continue
			}
			info := schemes.Info{URL: w.Start.Join(path...), Name: path[len(path)-1], Size: -1, Approximate: true}
			if page = append(page, Entry{Info: info, Path: path}); len(page) < spelledPage {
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

// mayTake is false for a path that no listing could have, or that the filter or the depth surely leaves out.
func (w Walk) mayTake(path []string) bool {
	filter, depth := w.Walker.Filter, w.Walker.Depth
	for i, name := range path {
		isName := w.Start.Literal() || !slices.Contains([]string{"", ".", ".."}, name)
		if !isName || !filter.Allows(path[:i+1], i < len(path)-1 || w.recursive) {
			return false
		}
	}
	return depth == 0 || len(path) <= depth
}

func (w Walk) lookAt(ctx context.Context, page []Entry) {
	var asking errgroup.Group
	asking.SetLimit(max(w.Walker.Parallel, 1))
	for i := range page {
		e := &page[i]
		asking.Go(func() error {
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
			return nil
		})
	}
	_ = asking.Wait()
}

func (w Walk) offerSpelled(ctx context.Context, e Entry, yield func(Entry) bool) (ok bool) {
	if e.Err != nil {
		return yield(e)
	}
	if !w.Walker.Filter.Allows(e.Path, e.Mode.IsDir()) {
		return true
	}
	e.Untimely, e.Err = w.Walker.Period.leavesOut(e.Info)
	if !yield(e) {
		return false
	}
	if !e.Mode.IsDir() || !w.recursive {
		return true
	}
	e.reached = w.Walker.Pattern.add(nil, 0)
	for below := range w.Walker.Below(ctx, e) {
		if !yield(below) {
			return false
		}
	}
	return true
}

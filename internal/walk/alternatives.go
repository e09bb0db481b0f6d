package walk

import (
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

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

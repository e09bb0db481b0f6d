package walk

import (
	"io/fs"
	"iter"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// wanted has a pattern for each value of the braces that name something, as those of
// "{train,test}/*.csv" do, until a listing shows a match for it.
type wanted struct {
	unmatched []alternative
}

type alternative struct {
	pattern Pattern
	// start is the text before its first wildcard, which rules most paths out cheaply.
	start string
}

// wantedBy returns nil for a pattern that has no such braces.
func wantedBy(pattern Pattern) (*wanted, error) {
	var all word
	var afterWildcard bool
	for i, glob := range pattern {
		if i > 0 {
			all = all.withText("\x00")
		}
		s := &speller{rest: glob, keepsGlobs: true, afterWildcard: afterWildcard}
		all = append(all, s.word(false)...)
		afterWildcard = afterWildcard || s.hasWildcard
	}
	switch size := all.size(); {
	case size == 1:
		return nil, nil
	case size > maxAlternatives:
		return nil, fault.New(schemes.ErrTooLarge, "the braces stand for more than the limit of %d values, for a pattern that needs a listing", maxAlternatives)
	}
	w := new(wanted)
	for text := range all.texts() {
		text, err := spellCounts(text)
		if err != nil {
			return nil, err
		}
		start := text[:strings.IndexAny(text+"*", `*?[{\`)]
		// No listing has an empty name, so "{,old}/*" has no use for its first value.
		if globs := strings.Split(text, "\x00"); !slices.Contains(globs, "") {
			w.unmatched = append(w.unmatched, alternative{globs, start})
		}
	}
	return w, nil
}

// note takes an entry of a listing. isCutOff says that the walk leaves out what
// is below it, so that nothing there can be called missing.
func (w *wanted) note(path []string, isCutOff bool) {
	if w == nil || len(w.unmatched) == 0 {
		return
	}
	joined := strings.Join(path, "\x00")
	w.unmatched = slices.DeleteFunc(w.unmatched, func(a alternative) bool {
		shared := min(len(joined), len(a.start))
		if joined[:shared] != a.start[:shared] {
			return false
		}
		reached := a.pattern.add(nil, 0)
		for _, name := range path {
			reached = a.pattern.step(reached, name)
		}
		return a.pattern.matched(reached) || isCutOff && a.pattern.goesOn(reached)
	})
}

// Missing yields an error for each alternative in braces that the walk, which has ended, found no match for.
func (w Walk) Missing() iter.Seq[error] {
	return func(yield func(error) bool) {
		if w.Walker.wanted == nil {
			return
		}
		for _, a := range w.Walker.wanted.unmatched {
			if !yield(fault.New(fs.ErrNotExist, "no file matches %.200s", strings.Join(a.pattern, "/"))) {
				return
			}
		}
	}
}

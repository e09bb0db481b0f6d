package walk

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/uri"
)

const anyFolders = "**"

// Pattern has one glob for each level below a walk's start.
type Pattern []string

// Children matches a folder's own entries.
func Children() Pattern { return Pattern{"*"} }

// Deep also matches everything below what p matches.
func (p Pattern) Deep() Pattern { return append(slices.Clip(p), anyFolders) }

// SplitGlob returns the last folder of u that has no pattern, and the pattern
// below it. That is nil if u has none.
func SplitGlob(u *uri.URL) (*uri.URL, Pattern, error) {
	segments := u.Segments()
	first := slices.IndexFunc(segments, func(s string) bool { return strings.ContainsAny(s, "*?[{") })
	if first < 0 {
		return u, nil, nil
	}
	pattern := patternOf(segments[first:], u.Literal())
	if pattern[len(pattern)-1] == anyFolders {
		pattern = append(pattern, "*")
	}
	if err := validate(pattern); err != nil {
		return nil, nil, err
	}
	// Going up leaves the rest as it is spelled, even a ".." in a key.
	folder, err := u.Resolve("./" + strings.Repeat("../", len(segments)-1-first))
	return folder, pattern, err
}

// patternOf leaves out the empty globs, except between the slashes of a key.
func patternOf(globs []string, isKey bool) Pattern {
	if isKey {
		return strings.Split(strings.TrimSuffix(strings.Join(globs, "/"), "/"), "/")
	}
	return slices.DeleteFunc(globs, func(glob string) bool { return glob == "" })
}

func validate(globs []string) error {
	for _, glob := range globs {
		if !doublestar.ValidatePattern(glob) {
			return fault.Invalid("%q is not a valid pattern; close each [ and { within one segment", glob)
		}
		err := refuseCurlRange(glob)
		if err != nil {
			return err
		}
	}
	return nil
}

// progress is the set of positions in a pattern that a path can have reached.
type progress []int

func (p Pattern) add(reached progress, i int) progress {
	for ; !slices.Contains(reached, i); i++ {
		reached = append(reached, i)
		if i == len(p) || p[i] != anyFolders {
			break
		}
	}
	return reached
}

func (p Pattern) step(from progress, name string) (reached progress) {
	for _, i := range from {
		switch {
		case i == len(p):
		case p[i] == anyFolders:
			reached = p.add(reached, i)
		case p[i] == "*" || doublestar.MatchUnvalidated(p[i], name):
			reached = p.add(reached, i+1)
		}
	}
	return reached
}

func (p Pattern) matched(reached progress) bool { return slices.Contains(reached, len(p)) }

func (p Pattern) goesOn(reached progress) bool {
	return len(reached) > 0 && slices.Min(reached) < len(p)
}

// entersAll reports that the pattern goes on below every folder, however deep.
func (p Pattern) entersAll(reached progress) bool {
	return slices.ContainsFunc(reached, func(i int) bool {
		for i < len(p) && p[i] == "*" {
			i++
		}
		return i < len(p) && p[i] == anyFolders
	})
}

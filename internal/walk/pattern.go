package walk

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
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
	// Resolving "../" keeps the rest of the URL as it was written, even a ".." in a key.
	folder, err := u.Resolve("./" + strings.Repeat("../", len(segments)-1-first))
	return folder, pattern, err
}

// patternOf returns globs without the empty ones. In an object key an empty name is valid, so there they stay.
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

// matchState is the set of positions in a pattern that a path can have reached. Position len(p) is a full match.
type matchState []int

// add adds position i to state, and also the positions after each "**" there, since that may match no name.
func (p Pattern) add(state matchState, i int) matchState {
	for ; !slices.Contains(state, i); i++ {
		state = append(state, i)
		if i == len(p) || p[i] != anyFolders {
			break
		}
	}
	return state
}

// step returns the state after one more name of a path.
func (p Pattern) step(from matchState, name string) matchState {
	state := make(matchState, 0, 8) // on the stack, since below a "**" most states equal their parent's
	for _, i := range from {
		switch {
		case i == len(p):
		case p[i] == anyFolders:
			state = p.add(state, i)
		case p[i] == "*" || doublestar.MatchUnvalidated(p[i], name):
			state = p.add(state, i+1)
		}
	}
	if slices.Equal(state, from) {
		return from
	}
	return append(matchState(nil), state...)
}

func (p Pattern) matched(state matchState) bool { return slices.Contains(state, len(p)) }

func (p Pattern) canMatchBelow(state matchState) bool {
	return len(state) > 0 && slices.Min(state) < len(p)
}

// matchesAllDepths reports whether the pattern can match below every subfolder, however deep.
func (p Pattern) matchesAllDepths(state matchState) bool {
	return slices.ContainsFunc(state, func(i int) bool {
		for i < len(p) && p[i] == "*" {
			i++
		}
		return i < len(p) && p[i] == anyFolders
	})
}

// curlRanges matches a range as curl writes it. It also matches escapes and other classes, so that a search skips them.
var curlRanges = lazyregexp.New(`\\.|\[(\d+|[a-zA-Z])-(\d+|[a-zA-Z])(?::(\d+))?\]|\[(?:\\.|[^\]])*\]`)

// refuseCurlRange rejects curl's [1-10], which as a character class matches only 0
// and 1. It allows [0-9], which means the same to both.
func refuseCurlRange(glob string) error {
	for _, match := range curlRanges().FindAllStringSubmatch(glob, -1) {
		first, last, step := match[1], match[2], match[3]
		if isCurlOnly := len(first) > 1 || len(last) > 1 || step != ""; isCurlOnly {
			inBraces := "{" + strings.TrimSuffix(first+".."+last+".."+step, "..") + "}"
			return fault.Invalid("%s is a range as curl writes it, but in a pattern brackets match one character; write %s", match[0], inBraces)
		}
	}
	return nil
}

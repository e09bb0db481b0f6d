package tree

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

// Filter chooses entries by name, in any case. A glob with a slash is matched
// against the whole path below the start.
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

// covers reports that what the filter allows below the folder at other, it also
// allows below the one at path.
func (f Filter) covers(path, other []string) bool {
	return !slices.ContainsFunc(f.Include, func(glob string) bool { return matchesOnlyBelow(glob, other, path) }) &&
		!slices.ContainsFunc(f.Exclude, func(glob string) bool { return matchesOnlyBelow(glob, path, other) })
}

// matchesOnlyBelow reports that a filter's glob may match something below one folder, and not its namesake below another.
func matchesOnlyBelow(glob string, one, another []string) bool {
	glob = strings.ToLower(strings.TrimSuffix(glob, "/"))
	if !isPath(glob) {
		return false
	}
	pattern := Pattern(strings.Split(strings.TrimPrefix(glob, "/"), "/"))
	if validate(pattern) != nil { // a slash within braces
		return true
	}
	there := pattern.follow(another)
	return slices.ContainsFunc(pattern.follow(one), func(i int) bool { return !slices.Contains(there, i) })
}

func (p Pattern) follow(path []string) progress {
	reached := p.add(nil, 0)
	for _, name := range path {
		reached = p.step(reached, strings.ToLower(name))
	}
	return reached
}

func isPath(glob string) bool { return strings.Contains(glob, "/") }

// Allows reports whether the file or folder at that path is wanted.
func (f Filter) Allows(path []string, folder bool) bool {
	matches := func(glob string) bool {
		glob, folderOnly := strings.CutSuffix(strings.ToLower(glob), "/")
		subject := path[len(path)-1]
		if strings.Contains(glob, "/") {
			glob, subject = strings.TrimPrefix(glob, "/"), strings.Join(path, "/")
		}
		return (folder || !folderOnly) && doublestar.MatchUnvalidated(glob, strings.ToLower(subject))
	}
	return !slices.ContainsFunc(f.Exclude, matches) && (folder || len(f.Include) == 0 || slices.ContainsFunc(f.Include, matches))
}

package walk

import (
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fetch/fetch/internal/base/lazyregexp"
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

package sftp

import (
	"slices"
	"strings"
)

// Algorithms returns those of the available algorithms that a keyword allows, in
// its order. Its list replaces the defaults, unless it starts with "+" to follow
// them, "^" to precede them, or "-" to be taken out of them.
func (s *settings) Algorithms(keyword string, defaults, available []string) (allowed []string) {
	for _, pattern := range applyList(defaults, s.Value(keyword)) {
		for _, name := range available {
			if matchesWildcard(pattern, name) && !slices.Contains(allowed, name) {
				allowed = append(allowed, name)
			}
		}
	}
	return allowed
}

// applyList returns the patterns that result from applying a keyword's list to the defaults.
func applyList(defaults []string, list string) []string {
	if list == "" {
		return defaults
	}
	patterns := strings.Split(strings.TrimLeft(list, "+^-"), ",")
	switch list[0] {
	case '+':
		return slices.Concat(defaults, patterns)
	case '^':
		return slices.Concat(patterns, defaults)
	case '-':
		return slices.DeleteFunc(slices.Clone(defaults), func(name string) bool { return matches(patterns, name) })
	}
	return patterns
}

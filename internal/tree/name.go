package tree

import (
	"slices"
	"strings"
)

// RulesOut reports that a file of that name is not wanted, wherever in a tree it is.
func (f Filter) RulesOut(name string) bool {
	isPath := func(glob string) bool { return strings.Contains(glob, "/") }
	byName := Filter{Include: f.Include, Exclude: slices.DeleteFunc(slices.Clone(f.Exclude), isPath)}
	if slices.ContainsFunc(f.Include, isPath) {
		byName.Include = nil
	}
	return !byName.Allows([]string{name}, false)
}

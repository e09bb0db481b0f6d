package cli

import (
	"math"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestName is longer than any flag or command. It bounds the work on a very long word.
const longestName = 40

// nearest returns the name that is most like word, and whether word is close enough to be a typo for it.
func nearest(word string, names []string) (closest string, isTypo bool) {
	word = strings.ToLower(word[:min(len(word), longestName)])
	least := math.MaxInt
	for _, name := range names {
		if d := distance(word, name); d < least {
			closest, least = name, d
		}
	}
	return closest, least <= 2*min(1+len(word)/4, 2)
}

// distance returns twice the edit distance, but less for two common typos: stopping early, and swapping two letters.
func distance(word, name string) int {
	edits := 2 * levenshtein.ComputeDistance(word, name)
	if len(word) >= 3 && strings.HasPrefix(name, word) {
		return min(edits, 2)
	}
	for i := 1; i < len(word); i++ {
		if word[:i-1]+word[i:i+1]+word[i-1:i]+word[i+1:] == name {
			return min(edits, 1)
		}
	}
	return edits
}

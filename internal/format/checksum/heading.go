package checksum

import (
	"slices"
	"strings"
	"unicode"
)

// This file reads a line such as "# BLAKE2B HASH" or "SHA3-256:", which says what the digests below it are.

// wordsOf returns a line's words in lower case and without punctuation, or none if it is too long for a heading.
func wordsOf(line string) (words []string) {
	const maxHeading = 200
	if len(line) > maxHeading {
		return nil
	}
	for word := range strings.FieldsSeq(strings.ToLower(line)) {
		if word = strings.TrimFunc(word, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }); word != "" {
			words = append(words, word)
		}
	}
	return words
}

// headingIn returns the algorithm that a heading's words choose for the lines below,
// if any. mentions says that they name some algorithm, which ends the section above.
func headingIn(words []string) (algorithm string, mentions bool) {
	for i, word := range words {
		name := strings.TrimSuffix(strings.TrimSuffix(word, "sums"), "sum")
		if !isAlgorithm(name) {
			continue
		}
		if mentions {
			return "", true
		}
		mentions = true
		isTool, neighbours := name != word, words[max(i-1, 0):min(i+2, len(words))]
		if isHeading := len(words) == 1 || isTool || slices.ContainsFunc(neighbours, meansChecksum); isHeading {
			algorithm = name
		}
	}
	return algorithm, mentions
}

func meansChecksum(word string) bool {
	return slices.Contains([]string{"hash", "hashes", "checksum", "checksums", "sum", "sums", "digest", "digests", "algorithm"}, word)
}

// algorithmInName returns the algorithm in a file name such as "b2sums.txt" or "a.iso.sha3", or nothing.
func algorithmInName(name string) string {
	name = strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".asc"), ".txt")
	algorithm, _ := headingIn([]string{name[strings.LastIndexByte(name, '.')+1:]})
	return algorithm
}

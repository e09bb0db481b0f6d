package sftp

import "strings"

// matchesHost reports whether a pattern matches host, and none that starts with
// "!" does. It ignores case, since a URL's host has lost its capitals.
func matchesHost(patterns []string, host string) bool {
	lower := make([]string, len(patterns))
	for i, pattern := range patterns {
		lower[i] = strings.ToLower(pattern)
	}
	return matches(lower, strings.ToLower(host))
}

// matches is matchesHost, but heeds case.
func matches(patterns []string, text string) (found bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if !matchesWildcard(pattern, text) {
			continue
		}
		if negated {
			return false
		}
		found = true
	}
	return found
}

// matchesWildcard reports whether text matches one pattern. Only "*" and "?" are special; brackets and slashes are
// plain text.
func matchesWildcard(pattern, text string) bool {
	// After a mismatch, the last star takes one more byte.
	afterStar, takenByStar := -1, 0
	for p, t := 0, 0; p < len(pattern) || t < len(text); {
		bothRemain := p < len(pattern) && t < len(text)
		switch {
		case p < len(pattern) && pattern[p] == '*':
			p++
			afterStar, takenByStar = p, t
		case bothRemain && (pattern[p] == '?' || pattern[p] == text[t]):
			p, t = p+1, t+1
		case afterStar >= 0 && takenByStar < len(text):
			takenByStar++
			p, t = afterStar, takenByStar
		default:
			return false
		}
	}
	return true
}

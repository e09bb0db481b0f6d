package uri

import "strings"

// RelativeTo returns the shortest reference that leads from base to u. That is
// u itself if they have nothing in common, and empty if u is base without its
// fragment. A literal URL is always given in full.
func (u *URL) RelativeTo(base *URL) string {
	if u.literal {
		return u.String()
	}
	tail := u.href[u.queryStart:]
	down := relativePath(base.Path(), u.Path())
	shortest := u.href
	// Drive letters, colons and empty segments all have their quirks, so each
	// candidate is put to the test. Of two that are as short, the later wins.
	for _, candidate := range []string{
		u.href[u.schemeEnd+1:],
		"/." + u.Path() + tail,
		u.Path() + tail,
		"./" + down + tail,
		down + tail,
		strings.TrimSuffix("./"+down, "/") + tail,
		trimDotsSlash(down) + tail,
		tail,
		u.href[u.fragmentStart:],
	} {
		if len(candidate) <= len(shortest) {
			if resolved, err := base.Resolve(candidate); err == nil && resolved.href == u.href {
				shortest = candidate
			}
		}
	}
	return shortest
}

func relativePath(from, to string) string {
	common := 0
	for i := 0; i < min(len(from), len(to)) && from[i] == to[i]; i++ {
		if from[i] == '/' {
			common = i + 1
		}
	}
	return strings.Repeat("../", strings.Count(from[common:], "/")) + to[common:]
}

// trimDotsSlash turns a final "../" into "..", which means the same.
func trimDotsSlash(path string) string {
	if strings.HasSuffix(path, "../") {
		return path[:len(path)-1]
	}
	return path
}

package uri

import (
	"strings"
)

// Join returns u with segments added to its path. Each is one name, taken
// literally, so the result is always below u: a slash is escaped, and "." and
// ".." become names that no server resolves. An empty last segment gives a
// trailing slash. The query and fragment stay. An opaque URL is returned as it is.
//
// In a literal URL the segments are added to the key as they are, slashes, dots and all.
func (u *URL) Join(segments ...string) *URL {
	if u.opaque || len(segments) == 0 {
		return u
	}
	if u.literal {
		segments = strings.Split(strings.Join(segments, "/"), "/")
	}
	path := append(make([]byte, 0, 256), strings.TrimSuffix(u.Path(), "/")...) // the capacity keeps most on the stack
	for _, segment := range segments {
		if isDotSegment := !u.literal && (segment == "." || segment == ".."); isDotSegment {
			segment = strings.Repeat("%2E", len(segment))
		}
		path = append(append(path, '/'), escape(segment, segmentSet)...)
	}
	v, growth := new(*u), int32(len(path)-len(u.Path()))
	v.href = u.href[:u.pathStart] + string(path) + u.href[u.queryStart:]
	v.queryStart, v.fragmentStart = u.queryStart+growth, u.fragmentStart+growth
	if wouldReadAsHost := !v.hasHost && v.pathStart == v.hostEnd && strings.HasPrefix(v.Path(), "//"); wouldReadAsHost {
		return v.replace(v.pathStart, v.pathStart, "/.", 3)
	}
	return v
}

// WithUser returns u with another login, which it escapes. A URL without a
// host cannot have one, and is returned as it is.
func (u *URL) WithUser(user, password string) *URL {
	staysAsItIs := u.hostStart == u.hostEnd || u.Scheme() == "file" || user == "" && password == "" && !u.hasUserinfo()
	if staysAsItIs {
		return u
	}
	user = Escape(user)
	userinfo := user
	if password != "" {
		userinfo += ":" + Escape(password)
	}
	if userinfo != "" {
		userinfo += "@"
	}
	v := u.replace(u.authorityStart(), u.hostStart, userinfo, 5)
	v.userEnd = u.authorityStart() + int32(len(user))
	return v
}

// WithoutUser returns u without a user or password.
func (u *URL) WithoutUser() *URL { return u.WithUser("", "") }

// WithParams returns u with a query made of params, which it escapes.
func (u *URL) WithParams(params ...Param) *URL {
	var query strings.Builder
	separator := "?"
	for _, param := range params {
		query.WriteString(separator + Escape(param.Name) + "=" + Escape(param.Value))
		separator = "&"
	}
	return u.replace(u.queryStart, u.fragmentStart, query.String(), 1)
}

// WithoutQuery returns u without a query.
func (u *URL) WithoutQuery() *URL {
	if !u.HasQuery() {
		return u
	}
	return u.WithParams()
}

// WithFragment returns u with another fragment. Escapes in it are kept, so it
// may come from [URL.Fragment] or [Escape].
func (u *URL) WithFragment(fragment string) *URL {
	return u.replace(u.fragmentStart, int32(len(u.href)), "#"+escape(fragment, fragmentSet), 0)
}

// WithoutFragment returns u without a fragment.
func (u *URL) WithoutFragment() *URL {
	if !u.HasFragment() {
		return u
	}
	return u.replace(u.fragmentStart, int32(len(u.href)), "", 0)
}

// replace returns a copy of u with text in place of href[start:end], and with
// the last n offsets moved to match.
func (u *URL) replace(start, end int32, text string, n int) *URL {
	v := *u
	v.href = u.href[:start] + text + u.href[end:]
	offsets := [...]*int32{&v.hostStart, &v.hostEnd, &v.pathStart, &v.queryStart, &v.fragmentStart}
	for _, offset := range offsets[len(offsets)-n:] {
		*offset += int32(len(text)) - (end - start)
	}
	return &v
}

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

package uri

import (
	"net/url"
	"strings"
)

// FromStdURL converts an absolute URL of package net/url.
func FromStdURL(u *url.URL) (*URL, error) { return Parse(u.String()) }

// StdURL converts u for package net/url, in such a way that every escape in
// the path and query is kept. A "%" that starts no escape becomes %25.
func (u *URL) StdURL() *url.URL {
	std := &url.URL{
		Scheme:      u.Scheme(),
		RawQuery:    completeEscapes(u.Query(), ""),
		ForceQuery:  u.HasQuery() && u.Query() == "",
		Fragment:    Unescape(u.Fragment()),
		RawFragment: u.Fragment(),
		OmitHost:    !u.hasHost,
	}
	if u.opaque {
		std.Opaque = u.Path()
		return std
	}
	// Given any of these characters, net/url would encode the decoded path afresh.
	std.Path, std.RawPath = Unescape(u.Path()), completeEscapes(u.Path(), `|\`)
	if u.hasHost {
		std.Host = Unescape(u.href[u.hostStart:u.pathStart])
	}
	if password := u.Password(); password != "" {
		std.User = url.UserPassword(u.User(), password)
	} else if u.hasUserinfo() {
		std.User = url.User(u.User())
	}
	return std
}

// completeEscapes encodes each bare "%", and the bytes of also.
func completeEscapes(text, also string) string {
	out := output{original: text}
	for i := range len(text) {
		c := text[i]
		_, isEscape := escapeAt(text, i)
		if needsEscape := c == '%' && !isEscape || strings.IndexByte(also, c) >= 0; needsEscape {
			out.escape(text[i:i+1], componentSet)
		} else {
			out.writeByte(c)
		}
	}
	return out.String()
}

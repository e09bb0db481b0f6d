// Package uri parses, resolves and encodes URLs by the WHATWG URL Standard.
//
// By default it departs from the standard where fetching needs that:
//
//   - A ' in a query stays as written, so signed URLs arrive byte for byte.
//   - Bytes that are not UTF-8 are percent-encoded as they are.
//   - IPv6 addresses may have a zone.
//   - ftps and ftpes URLs are read as ftp's are, and so are the hosts and
//     ports of sftp and gopher URLs.
//   - An sftp URL keeps a port of 22, since without one the SSH config chooses.
//   - A backslash before the @, or what looks like an unescaped #, ? or / in a
//     password, is an error.
//
// [Parser.Strict] turns all of these off.
package uri

import (
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// URL is a parsed, absolute URL. It is immutable, and safe for concurrent use.
type URL struct {
	href string

	// Offsets into href. The query's and the fragment's are those of their
	// delimiters, and a part that is absent is empty.
	schemeEnd, userEnd, hostStart, hostEnd int32
	pathStart, queryStart, fragmentStart   int32

	hasHost, opaque, literal bool
}

// Param is one decoded parameter of a query.
type Param struct {
	Name, Value string
}

// String returns the URL in its normal form, secrets included.
// For messages, use [URL.Redacted]. A literal URL has its key as typed, which
// only [Parser.Literal] reads back.
func (u *URL) String() string {
	if u.literal {
		return u.href[:u.pathStart] + Unescape(u.Path()) + u.href[u.queryStart:]
	}
	return u.href
}

// Scheme returns the scheme in lower case, without its colon.
func (u *URL) Scheme() string { return u.href[:u.schemeEnd] }

// User returns the decoded user name.
func (u *URL) User() string {
	if !u.hasUserinfo() {
		return ""
	}
	return Unescape(u.href[u.authorityStart():u.userEnd])
}

// Password returns the decoded password.
func (u *URL) Password() string {
	if !u.hasUserinfo() || u.href[u.userEnd] != ':' {
		return ""
	}
	return Unescape(u.href[u.userEnd+1 : u.hostStart-1])
}

// Host returns the host as a resolver takes it: a name in ASCII, or an IP
// address without brackets.
func (u *URL) Host() string {
	host := u.href[u.hostStart:u.hostEnd]
	if strings.HasPrefix(host, "[") {
		return Unescape(host[1 : len(host)-1])
	}
	return host
}

// HostUnicode returns the host with its punycode decoded.
func (u *URL) HostUnicode() string { return toUnicode(u.Host()) }

// Port returns the port: the URL's own, else its scheme's, else 0.
func (u *URL) Port() int {
	if !u.hasHost || u.hostEnd == u.pathStart {
		return defaultPort(u.Scheme())
	}
	port, _ := strconv.Atoi(u.href[u.hostEnd+1 : u.pathStart])
	return port
}

// Address returns the host and port in the form that [net.Dial] takes.
func (u *URL) Address() string { return net.JoinHostPort(u.Host(), strconv.Itoa(u.Port())) }

// Origin returns the scheme, host and port, as in "https://example.org:8443".
// Two URLs lead to the same server if their origins are equal.
func (u *URL) Origin() string {
	switch {
	case !u.hasHost:
		return u.Scheme() + ":"
	case u.hasUserinfo():
		return u.href[:u.authorityStart()] + u.href[u.hostStart:u.pathStart]
	}
	return u.href[:u.pathStart]
}

// Opaque reports that the path has no segments, as in a mailto or data URL.
func (u *URL) Opaque() bool { return u.opaque }

// Literal reports that the path is a key, as [Parser.Literal] reads it. The key
// is [URL.Segments] joined by slashes.
func (u *URL) Literal() bool { return u.literal }

// Path returns the path, still encoded.
func (u *URL) Path() string { return u.href[u.pathStart:u.queryStart] }

// Segments returns the decoded segments of the path. After a trailing slash
// the last one is empty. An opaque or empty path has none.
func (u *URL) Segments() []string {
	if u.opaque || u.Path() == "" {
		return nil
	}
	segments := strings.Split(u.Path()[1:], "/")
	for i, segment := range segments {
		segments[i] = Unescape(segment)
	}
	return segments
}

// HasQuery reports whether there is a query, even an empty one.
func (u *URL) HasQuery() bool { return u.queryStart < u.fragmentStart }

// Query returns the query without its "?", still encoded.
func (u *URL) Query() string { return strings.TrimPrefix(u.href[u.queryStart:u.fragmentStart], "?") }

// Params returns the query's parameters in order, with repeats. A "+" is a
// space, as in a form, except in a mailto URL.
func (u *URL) Params() []Param {
	query := u.Query()
	if u.Scheme() != "mailto" {
		query = strings.ReplaceAll(query, "+", " ")
	}
	var params []Param
	for pair := range strings.SplitSeq(query, "&") {
		if pair != "" {
			name, value, _ := strings.Cut(pair, "=")
			params = append(params, Param{Unescape(name), Unescape(value)})
		}
	}
	return params
}

// HasFragment reports whether there is a fragment, even an empty one.
func (u *URL) HasFragment() bool { return int(u.fragmentStart) < len(u.href) }

// Fragment returns the fragment without its "#", still encoded.
func (u *URL) Fragment() string { return strings.TrimPrefix(u.href[u.fragmentStart:], "#") }

func (u *URL) authorityStart() int32 { return u.schemeEnd + int32(len("://")) }

func (u *URL) hasUserinfo() bool { return u.hasHost && u.hostStart > u.authorityStart() }

func defaultPort(scheme string) int {
	switch scheme {
	case "http", "ws":
		return 80
	case "https", "wss":
		return 443
	case "ftp", "ftpes":
		return 21
	case "ftps":
		return 990
	case "sftp":
		return 22
	case "gopher":
		return 70
	}
	return 0
}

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

const (
	mask        = "***"
	maxRedacted = 2048
)

// Redacted returns the URL for a message or a log. It masks the password, a
// user name that may be a token, the values in the query and the fragment, and
// the content of a data URL. A very long URL is cut short. A literal URL shows
// its key as typed, but for the bytes that are not visible, which are escaped.
func (u *URL) Redacted() string {
	text := u.href[:u.queryStart]
	if u.literal {
		text = u.href[:u.pathStart] + visibleKey(u.Path())
	}
	switch {
	case u.Scheme() == "data":
		mediaType, _, _ := strings.Cut(text, ",")
		return shorten(mediaType) + "," + mask
	case !u.hasUserinfo():
	case strings.HasPrefix(u.Scheme(), "http"):
		text = text[:u.authorityStart()] + mask + text[u.hostStart-1:]
	case u.href[u.userEnd] == ':':
		text = text[:u.userEnd+1] + mask + text[u.hostStart-1:]
	}
	if u.HasQuery() {
		text += "?" + maskValues(u.Query())
	}
	if fragment := u.Fragment(); strings.Contains(fragment, "=") {
		text += "#" + maskValues(fragment)
	} else {
		text += u.href[u.fragmentStart:]
	}
	return shorten(text)
}

func maskValues(query string) string {
	pairs := strings.Split(shorten(query), "&")
	for i, pair := range pairs {
		// A lone word may be a token, and so may one that ends in base64's padding.
		if name, value, _ := strings.Cut(pair, "="); strings.Trim(value, "=") != "" {
			pairs[i] = name + "=" + mask
		} else if pair != "" {
			pairs[i] = mask
		}
	}
	return strings.Join(pairs, "&")
}

func shorten(text string) string {
	if len(text) > maxRedacted {
		return text[:maxRedacted] + "..."
	}
	return text
}

// LogValue makes package slog log [URL.Redacted].
func (u URL) LogValue() slog.Value { return slog.StringValue(u.Redacted()) }

// IRI returns the URL for people to read, with its host and any visible
// characters outside ASCII decoded. It parses back to an equivalent URL, so it
// includes the password.
func (u *URL) IRI() string {
	if u.literal {
		return u.String()
	}
	host := u.href[u.hostStart:u.hostEnd]
	if defaultPort(u.Scheme()) != 0 || u.Scheme() == "file" {
		host = toUnicode(host)
	}
	return readable(u.href[:u.hostStart]) + host + readable(u.href[u.hostEnd:])
}

func readable(text string) string {
	const escapeLength = len("%00")
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(Unescape(text[:min(len(text), utf8.UTFMax*escapeLength)]))
		if isReadable := size > 1 && r != utf8.RuneError && isVisible(r); isReadable {
			b.WriteRune(r)
			text = text[size*escapeLength:]
		} else {
			b.WriteByte(text[0])
			text = text[1:]
		}
	}
	return b.String()
}

func isVisible(r rune) bool {
	return unicode.IsPrint(r) && !unicode.Is(unicode.Other_Default_Ignorable_Code_Point, r)
}

package uri

import (
	"log/slog"
	"strings"
	"unicode"
	"unicode/utf8"
)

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

// Package cookies moves cookies between a jar and the wire, byte for byte, as
// RFC 6265 has a client do. net/http holds a client to the stricter grammar that
// is meant for servers, and so drops or requotes real values.
//
// It assumes a jar that keeps names and values as it is given them.
package cookies

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// maxPerReply is as many as browsers keep for a whole site.
const maxPerReply = 180

// New returns a cookie that will be sent with just that value.
func New(name, value string) *http.Cookie {
	quoted := len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"'
	if quoted {
		value = value[1 : len(value)-1]
	}
	return &http.Cookie{Name: name, Value: value, Quoted: quoted}
}

// For returns the cookies to send to u.
func For(jar http.CookieJar, u *url.URL) []*http.Cookie {
	written := asWritten(u)
	if written.Path == u.Path {
		return jar.Cookies(u)
	}
	// A program that fills a jar through net/http gives it decoded paths.
	return Merge(jar.Cookies(written), jar.Cookies(u))
}

// Merge adds to first those of second that have other names.
func Merge(first, second []*http.Cookie) []*http.Cookie {
	all := slices.Clip(first)
	for _, cookie := range second {
		if !slices.ContainsFunc(first, func(c *http.Cookie) bool { return c.Name == cookie.Name }) {
			all = append(all, cookie)
		}
	}
	return all
}

// Send adds the jar's cookies for u to a request's header.
func Send(jar http.CookieJar, u *url.URL, header http.Header) {
	pairs := slices.Clip(header["Cookie"])
	for _, cookie := range For(jar, u) {
		pair := cookie.Name + "=" + cookie.Value
		if cookie.Quoted {
			pair = cookie.Name + `="` + cookie.Value + `"`
		}
		if httpguts.ValidHeaderFieldValue(pair) {
			pairs = append(pairs, strings.TrimPrefix(pair, "="))
		}
	}
	if len(pairs) > 0 {
		header.Set("Cookie", strings.Join(pairs, "; "))
	}
}

// Keep puts the cookies that u's reply sets into the jar.
func Keep(jar http.CookieJar, u *url.URL, header http.Header) {
	lines := header["Set-Cookie"]
	var set []*http.Cookie
	for _, line := range lines[:min(len(lines), maxPerReply)] {
		cookie := parse(line)
		if cookie != nil {
			set = append(set, cookie)
		}
	}
	if len(set) > 0 {
		jar.SetCookies(asWritten(u), set)
	}
}

// parse reads a Set-Cookie field. It leaves only the attributes to net/http.
func parse(line string) *http.Cookie {
	pair, attributes, _ := strings.Cut(line, ";")
	name, value, found := strings.Cut(pair, "=")
	name = strings.Trim(name, " \t")
	cookie, err := http.ParseSetCookie("name=value;" + attributes)
	if !found || name == "" || err != nil {
		return nil
	}
	own := New(name, strings.Trim(value, " \t"))
	cookie.Name, cookie.Value, cookie.Quoted, cookie.Raw = own.Name, own.Value, own.Quoted, line
	if cookie.Expires.IsZero() {
		cookie.Expires = parseOldDate(cookie.RawExpires)
	}
	return cookie
}

// parseOldDate reads the forms that net/http does not. Servers delete cookies with them.
func parseOldDate(text string) time.Time {
	for _, layout := range []string{"Mon, 2-Jan-06 15:04:05 MST", "Mon, 2 Jan 2006 15:04:05 MST", time.RFC1123Z, time.RFC850, time.ANSIC} {
		date, err := time.Parse(layout, text)
		if err == nil {
			return date
		}
	}
	return time.Time{}
}

// asWritten returns u for a jar, which would compare a cookie's path with the decoded one.
func asWritten(u *url.URL) *url.URL {
	escaped := u.EscapedPath()
	if escaped == u.Path {
		return u
	}
	written := *u
	written.Path, written.RawPath = escaped, ""
	return &written
}

// Package cookiefile reads cookies in the Netscape format, as curl, wget and
// browser extensions write them.
//
// It assumes that the file is the user's own.
package cookiefile

import (
	"cmp"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/cookies"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/textfile"
)

// Load puts the file's cookies into jar. An error gives the line's number,
// never its text.
func Load(r io.Reader, jar http.CookieJar) error {
	for line, err := range textfile.Lines(r) {
		if err != nil {
			return err
		}
		text := strings.TrimPrefix(textfile.Trim(line.Text), "#HttpOnly_")
		if text == "" || text[0] == '#' {
			continue
		}
		host, cookie := parse(text)
		if cookie == nil {
			return fault.Invalid("line %d is not a cookie in the Netscape format: domain, subdomains, path, secure, expiry, name and value", line.Number)
		}
		jar.SetCookies(&url.URL{Scheme: "https", Host: host, Path: cookie.Path}, []*http.Cookie{cookie})
	}
	return nil
}

// The fields of a line.
const (
	domainField = iota
	subdomainsField
	pathField
	secureField
	expiryField
	nameField
	valueField
	fieldCount
)

func parse(text string) (host string, cookie *http.Cookie) {
	fields := split(text)
	subdomains, subdomainsErr := strconv.ParseBool(fields[subdomainsField])
	secure, secureErr := strconv.ParseBool(fields[secureField])
	expiry, expiryErr := strconv.ParseFloat(cmp.Or(fields[expiryField], "0"), 64)
	isCookie := subdomainsErr == nil && secureErr == nil && expiryErr == nil && fields[nameField]+fields[valueField] != ""
	if !isCookie {
		return "", nil
	}
	host = hostOf(fields[domainField])
	cookie = cookies.New(fields[nameField], fields[valueField])
	cookie.Path, cookie.Secure = fields[pathField], secure
	if subdomains {
		cookie.Domain = host
	}
	if expiry > 0 {
		cookie.Expires = time.Unix(int64(min(expiry, 1<<36)), 0)
	}
	return host, cookie
}

// split divides a line at its tabs, between which a field may be empty or hold a space.
// Editors turn tabs into spaces, and then only the value can.
func split(text string) (fields [fieldCount]string) {
	if strings.Count(text, "\t") >= nameField {
		for i, field := range strings.SplitN(text, "\t", fieldCount) {
			fields[i] = strings.TrimSpace(field)
		}
		if fields[subdomainsField] != "" && fields[secureField] != "" { // or the tabs only line the columns up
			return fields
		}
	}
	for i := range valueField {
		end := strings.IndexAny(text+" ", " \t")
		fields[i], text = text[:end], strings.TrimLeft(text[end:], " \t")
	}
	fields[valueField] = text
	return fields
}

// hostOf drops the port that wget writes, and the suffix that Python gives to localhost.
func hostOf(domain string) string {
	if host, _, err := net.SplitHostPort(domain); err == nil {
		domain = host
	}
	domain = strings.TrimPrefix(domain, ".")
	if domain == "localhost.local" {
		return "localhost"
	}
	return domain
}

// Package cookiefile reads cookies in the Netscape format, as curl, wget and
// browser extensions write them.
//
// It assumes that the file is the user's own.
package cookiefile

import (
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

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

func parse(text string) (host string, cookie *http.Cookie) {
	// Editors turn tabs into spaces, and only the value can hold one.
	var fields [6]string
	for i := range fields {
		end := strings.IndexAny(text+" ", " \t")
		fields[i], text = text[:end], strings.TrimLeft(text[end:], " \t")
	}
	subdomains, subdomainsErr := strconv.ParseBool(fields[1])
	secure, secureErr := strconv.ParseBool(fields[3])
	expiry, expiryErr := strconv.ParseFloat(fields[4], 64)
	if subdomainsErr != nil || secureErr != nil || expiryErr != nil || fields[5] == "" {
		return "", nil
	}
	host = strings.TrimPrefix(fields[0], ".")
	cookie = &http.Cookie{Path: fields[2], Secure: secure, Name: fields[5], Value: text}
	if len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"' {
		cookie.Value, cookie.Quoted = text[1:len(text)-1], true
	}
	if subdomains {
		cookie.Domain = host
	}
	if expiry > 0 {
		cookie.Expires = time.Unix(int64(min(expiry, 1<<36)), 0)
	}
	return host, cookie
}

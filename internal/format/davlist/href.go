package davlist

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/fetch/fetch/uri"
)

// requestURL is the URL that was asked about, in the form in which hrefs are compared with it.
type requestURL struct {
	host, query string
	names       []string
	// ownHost is what the server calls itself, which differs behind a proxy.
	ownHost string
	// ownNames is how the server spells the path.
	ownNames []string
}

type href struct {
	// host has no port, and is empty unless the href is a full URL.
	host, path string
	names      []string
	hasSlash   bool
}

func newRequestURL(u *uri.URL) requestURL {
	return requestURL{host: u.Host(), query: u.Query(), names: namesIn(u.Path())}
}

// parse splits an href into its host and names. It does not parse the path as a
// URL's, since some servers leave "#" and "?" unescaped.
func (p requestURL) parse(text string) href {
	path := strings.TrimSpace(text)
	if p.query != "" {
		path = strings.TrimSuffix(path, "?"+p.query)
	}
	var h href
	h.host, h.path = cutHost(path)
	h.names = namesIn(h.path)
	h.hasSlash = strings.HasSuffix(h.path, "/")
	if h.host == "" && !strings.HasPrefix(h.path, "/") {
		h.names = slices.Concat(p.names, h.names)
	}
	return h
}

func cutHost(text string) (host, path string) {
	scheme, rest, isFull := strings.Cut(text, "://")
	if !isFull || strings.Contains(scheme, "/") {
		return "", text
	}
	authority, path, _ := strings.Cut(rest, "/")
	server, err := uri.Parse("http://" + authority)
	if err != nil {
		return "?", "/" + path
	}
	return server.Host(), "/" + path
}

func namesIn(path string) []string {
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	for i, name := range names {
		names[i] = uri.Unescape(name)
	}
	return names
}

// is reports whether h is the requested URL itself. It allows for a server that changes the case or accents of names.
func (p requestURL) is(h href) bool { return slices.EqualFunc(h.names, p.names, isAlike) }

// isAlike reports that two names have the same letters and digits, in any case and with any accents.
func isAlike(a, b string) bool { return a == b || strings.EqualFold(lettersOf(a), lettersOf(b)) }

func lettersOf(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, norm.NFKD.String(name))
}

func (p requestURL) childName(h href) (name string, isChild bool) {
	isLocal := h.host == "" || h.host == p.host || h.host == p.ownHost
	if !isLocal || len(h.names) != len(p.names)+1 {
		return "", false
	}
	name = h.names[len(p.names)]
	folder := h.names[:len(p.names)]
	isName := name != "." && name != ".." && !strings.Contains(name, "/")
	return name, isName && (slices.EqualFunc(folder, p.names, strings.EqualFold) || slices.Equal(folder, p.ownNames) && p.ownNames != nil)
}

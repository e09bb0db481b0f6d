package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// location is a URL to ask, with what the redirects that led to it said about its bytes.
type location struct {
	url    *uri.URL
	stated redirectFacts
}

// redirectFacts is the digest and the version that redirects gave. See [schemes.RedirectError].
type redirectFacts struct {
	digest  string
	version string
	// versionOf is the URL whose redirect gave the version, or nil if none did.
	versionOf *uri.URL
}

// with adds the facts of a redirect that from sent. Those of an earlier redirect win.
func (f redirectFacts) with(from *uri.URL, redirect *schemes.RedirectError) redirectFacts {
	f.digest = cmp.Or(f.digest, redirect.Digest)
	if f.versionOf == nil && redirect.Version != "" {
		f.version, f.versionOf = redirect.Version, from
	}
	return f
}

// completeInfo adds to the handler's Info what the redirects said, and the URL and name.
func (ex *Exchange) completeInfo() {
	info, stated, found := &ex.Info, ex.stated, ex.url
	if len(coding.Applied(info.Header)) > 0 {
		stated = redirectFacts{} // they are about the uncompressed bytes
	}
	// A server may describe a file as empty until it is asked for the bytes.
	if info.Size != 0 || ex.Body != nil {
		info.Digest = cmp.Or(stated.digest, info.Digest)
	}
	if stated.versionOf != nil {
		info.Version, info.Name, info.ModTime = stated.version, "", time.Time{}
		found, ex.Steady = stated.versionOf, true
	}
	setURL(info, found)
}

// setURL records where a resource was found, and fills in what a handler may leave to the client.
func setURL(info *schemes.Info, found *uri.URL) {
	info.URL = found.WithoutUser()
	info.Size = max(info.Size, -1)
	if info.Name == "" && !found.Opaque() {
		info.Name = BaseName(found)
	}
}

// BaseName returns the last segment of u's path that is not empty, decoded.
func BaseName(u *uri.URL) string {
	for _, segment := range slices.Backward(u.Segments()) {
		if segment != "" {
			return segment
		}
	}
	return ""
}

// LedToFolder reports that a request for u was redirected to u with a slash
// added, which is how a web server says that u is a folder.
func LedToFolder(u *uri.URL, info schemes.Info) bool {
	return uri.Unescape(info.URL.Path()) == uri.Unescape(u.Path())+"/"
}

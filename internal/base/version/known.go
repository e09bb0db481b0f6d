package version

import (
	"net/http"
	"strings"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Known is a version that a caller has seen, and need not read again.
type Known struct {
	info schemes.Info
	// etag and modified are the validators that a web server gave, or empty.
	etag, modified string
}

// Know returns the version that info describes. It returns nil if info was seen so soon after a
// change that a second change could have left the same time.
func Know(info schemes.Info) *Known {
	k := &Known{info: info, etag: info.Header.Get("Etag"), modified: info.Header.Get("Last-Modified")}
	if k.etag == "" && strings.HasSuffix(info.Version, `"`) {
		k.etag = info.Version
	}
	if info.ModTime.IsZero() {
		info.ModTime, _ = http.ParseTime(k.modified) // with none, the time stays unknown
	}
	if Of(info).Fresh() {
		return nil
	}
	return k
}

// Validators returns the fields that ask a web server whether it has another version.
func (k *Known) Validators() http.Header {
	fields := http.Header{}
	if k.etag != "" {
		fields.Set("If-None-Match", k.etag)
	}
	switch {
	case k.modified != "":
		fields.Set("If-Modified-Since", k.modified)
	case !k.info.ModTime.IsZero():
		fields.Set("If-Modified-Since", k.info.ModTime.UTC().Format(http.TimeFormat))
	}
	return fields
}

// TrustsNotModified reports whether a 304 reply from at proves that nothing has changed. A server that goes
// by the time also gives one for another file, or for an older file that has replaced this one.
func (k *Known) TrustsNotModified(at *uri.URL, reply http.Header) bool {
	modified := reply.Get("Last-Modified")
	byTimeAlone := k.etag == "" && k.modified != "" && modified != ""
	return k.isAt(at) && (!byTimeAlone || modified == k.modified)
}

// Is reports that info describes this version.
func (k *Known) Is(info schemes.Info) bool {
	etag := info.Header.Get("Etag")
	resized := k.info.Size > 0 && info.Size >= 0 && k.info.Size != info.Size
	switch {
	case resized, !k.isAt(info.URL):
		return false
	case k.etag != "" && etag != "":
		return k.etag == etag
	}
	return k.info.Version != "" && k.info.Version == Of(info).String()
}

// isAt reports that u names the resource that k is a version of.
func (k *Known) isAt(u *uri.URL) bool { return k.info.URL == nil || Location(k.info.URL, u) == "" }

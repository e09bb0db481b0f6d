package batch

import (
	"path/filepath"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/uri"
)

// Again is the line of a list that would try a failed file again.
type Again struct {
	Entry urllist.Entry
	// LacksLogin says that the URL had one, or a signature, which is never stored.
	LacksLogin bool
}

// again returns the item as a line of a list for the same folder. It has no more rights
// than the item: a name that the URL gave is left to it, and a server's word stays one.
func (it *item) again() *Again {
	entry := urllist.Entry{AsKey: storable(it.url), Dir: it.dir, Checksum: it.sum, Size: it.size}
	if below, err := filepath.Rel(filepath.Clean(it.scope.Dir), filepath.Clean(it.dir)); err == nil {
		entry.Dir = below
	}
	if entry.Dir == "." {
		entry.Dir = ""
	}
	isServersWord := !it.named && !it.trust.FromCaller || it.url.Origin() != it.home.Origin()
	if isServersWord {
		entry.From = storable(it.home)
	}
	if it.named || isServersWord && !it.nameIsOpen {
		entry.Out = filepath.ToSlash(it.name)
	}
	entry.Dir = filepath.ToSlash(entry.Dir)
	for _, u := range it.fallbacks {
		entry.Fallbacks = append(entry.Fallbacks, storable(u))
	}
	return &Again{Entry: entry, LacksLogin: entry.AsKey != it.url.String()}
}

// storable keeps the fragment, which may hold a checksum.
func storable(u *uri.URL) string {
	shareable := version.Shareable(u)
	if u.HasFragment() {
		shareable = shareable.WithFragment(u.Fragment())
	}
	return shareable.String()
}

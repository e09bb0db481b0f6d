package dispatch

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file reads the names and URLs that an object store gives. A folder
// marker is a key that ends in a slash, by which tools record an empty folder.

// HasKeys reports that u's store holds keys, and not a tree of files and symlinks.
func (d *Dispatcher) HasKeys(u *uri.URL) bool {
	traits := d.Traits(u.Scheme())
	return traits.LiteralPaths || traits.NoFolders
}

// asLiteral returns u, which the handler of from gave, as a literal URL if its scheme has
// literal paths. However the handler built u, the result's String then opens the same key.
func (d *Dispatcher) asLiteral(from, u *uri.URL) (*uri.URL, error) {
	switch {
	case !d.Traits(u.Scheme()).LiteralPaths || u.Scheme() != from.Scheme():
		return u, nil
	case u.HasQuery() || u.HasFragment():
		return nil, handlerError(from, "has literal paths, but gave a URL with a query or a fragment; add a key with Join")
	case u.Literal():
		return u, nil
	}
	literal, err := uri.Parser{Literal: true}.Resolve(u, "")
	if err != nil {
		return nil, handlerError(from, "has literal paths, but gave a URL with no host")
	}
	return literal, nil
}

// normalizePage checks a handler's page against the contract, and returns a copy in which folder
// markers have become folders. hasOwnMarker says that it had the marker of the listed folder itself.
func (d *Dispatcher) normalizePage(folder *uri.URL, raw *schemes.Listing) (page *schemes.Listing, hasOwnMarker bool, err error) {
	if raw == nil {
		return nil, false, handlerError(folder, "returned neither a Listing nor an error")
	}
	page = new(*raw)
	if !page.Deep && !d.HasKeys(folder) {
		return page, false, checkEntries(folder, page.Entries)
	}
	page.Incomplete = cmp.Or(page.Incomplete, checkMarkers(raw.Entries))
	page.Entries, hasOwnMarker, err = d.markersToFolders(folder, raw.Entries)
	if err != nil {
		return nil, false, err
	}
	if err := checkEntries(folder, page.Entries); err != nil {
		return nil, false, err
	}
	return page, hasOwnMarker, trimNames(folder, page)
}

// markersToFolders turns the keys that end in a slash into folders, whose names then
// end in one too. It drops the marker of the listed folder itself, and reports that as hasOwnMarker.
func (d *Dispatcher) markersToFolders(folder *uri.URL, listed []schemes.Info) (entries []schemes.Info, hasOwnMarker bool, err error) {
	prefix := uri.Unescape(folder.Join("").Path())
	entries = make([]schemes.Info, 0, len(listed))
	for _, entry := range listed {
		if entry.URL == nil {
			entries = append(entries, entry) // for checkEntries to report
			continue
		}
		entry.URL, err = d.asLiteral(folder, entry.URL)
		if err != nil {
			return nil, false, err
		}
		key, isBelow := strings.CutPrefix(uri.Unescape(entry.URL.Path()), prefix)
		matchesName := isBelow && strings.TrimRight(key, "/") == strings.TrimRight(entry.Name, "/")
		isFolderItself := isBelow && key == ""
		switch {
		case folder.Literal() && entry.URL.Origin() != folder.Origin():
			return nil, false, handlerError(folder, fmt.Sprintf("listed %.80q with a URL outside the store", entry.Name))
		case isFolderItself && (matchesName || entry.Name == "." || entry.Name == BaseName(folder)):
			hasOwnMarker = true
			continue
		case matchesName && strings.HasSuffix(key, "/"):
			entry.Name = key // it may have lost a slash, which is all that tells d// from d/
		case !matchesName && entry.Name != "" && folder.Literal():
			return nil, false, handlerError(folder, fmt.Sprintf("listed %.80q with the URL of another key; add the Name to Request.URL with Join", entry.Name))
		}
		if strings.HasSuffix(entry.Name, "/") && entry.Mode.IsRegular() {
			entry = schemes.Info{URL: entry.URL, Name: entry.Name, Size: -1, Mode: fs.ModeDir}
		}
		entries = append(entries, entry)
	}
	return entries, hasOwnMarker, nil
}

// maxMarker is the largest size of a folder marker, in bytes. Some tools write a word into theirs.
const maxMarker = 16

// checkMarkers returns an error for a key that ends in a slash, like a marker, but holds data.
func checkMarkers(listed []schemes.Info) error {
	for _, entry := range listed {
		holdsData := entry.Mode.IsRegular() && entry.Size > maxMarker
		if holdsData && entry.URL != nil && strings.HasSuffix(entry.URL.Path(), "/") {
			return fault.New(fault.ErrBlocked, "%s ends in a slash, so its %d bytes cannot be read as a file", entry.URL.Redacted(), entry.Size)
		}
	}
	return nil
}

// trimNames removes the slash from the end of each folder's name.
func trimNames(folder *uri.URL, page *schemes.Listing) error {
	forbidsSlash := folder.Literal() && !page.Deep
	for i := range page.Entries {
		entry := &page.Entries[i]
		entry.Name = strings.TrimSuffix(entry.Name, "/")
		if forbidsSlash && strings.Contains(entry.Name, "/") {
			return handlerError(folder, fmt.Sprintf("listed %.80q, a Name with a slash, without Listing.Deep", entry.Name))
		}
	}
	return nil
}

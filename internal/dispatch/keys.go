package dispatch

import (
	"fmt"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file reads the names and URLs that a store of keys gives.

// HasKeys reports that u's store holds keys, and not a tree of files and links.
func (d *Dispatcher) HasKeys(u *uri.URL) bool {
	traits := d.Traits(u.Scheme())
	return traits.LiteralPaths || traits.NoFolders
}

// adopt takes a URL from the handler of from. If its scheme has literal paths, the
// result is literal however the handler made it, so that its String opens it again.
func (d *Dispatcher) adopt(from, u *uri.URL) (*uri.URL, error) {
	switch {
	case !d.Traits(u.Scheme()).LiteralPaths || u.Scheme() != from.Scheme():
		return u, nil
	case u.HasQuery() || u.HasFragment():
		return nil, mistake(from, "has literal paths, but gave a URL with a query or a fragment; add a key with Join")
	case u.Literal():
		return u, nil
	}
	literal, err := uri.Parser{Literal: true}.Resolve(u, "")
	if err != nil {
		return nil, mistake(from, "has literal paths, but gave a URL with no host")
	}
	return literal, nil
}

// readMarkers turns the keys that end in a slash into folders, whose names then
// end in one too. It leaves out that of the folder itself, and reports it as isMarked.
func (d *Dispatcher) readMarkers(folder *uri.URL, listed []schemes.Info) (entries []schemes.Info, isMarked bool, err error) {
	prefix := uri.Unescape(folder.Join("").Path())
	entries = make([]schemes.Info, 0, len(listed))
	for _, entry := range listed {
		if entry.URL == nil {
			entries = append(entries, entry) // for checkListing to report
			continue
		}
		entry.URL, err = d.adopt(folder, entry.URL)
		if err != nil {
			return nil, false, err
		}
		key, isBelow := strings.CutPrefix(uri.Unescape(entry.URL.Path()), prefix)
		agrees := isBelow && strings.TrimRight(key, "/") == strings.TrimRight(entry.Name, "/")
		switch {
		case folder.Literal() && entry.URL.Origin() != folder.Origin():
			return nil, false, mistake(folder, fmt.Sprintf("listed %.80q with a URL outside the store", entry.Name))
		case isBelow && key == "" && (agrees || entry.Name == "." || entry.Name == BaseName(folder)):
			isMarked = true
			continue
		case agrees && strings.HasSuffix(key, "/"):
			entry.Name = key // it may have lost a slash, which is all that tells d// from d/
		case !agrees && entry.Name != "" && folder.Literal():
			return nil, false, mistake(folder, fmt.Sprintf("listed %.80q with the URL of another key; add the Name to Request.URL with Join", entry.Name))
		}
		if strings.HasSuffix(entry.Name, "/") && entry.Mode.IsRegular() {
			entry = markedFolder(entry)
		}
		entries = append(entries, entry)
	}
	return entries, isMarked, nil
}

// maxMarker is more than the word that some tools write into a folder's marker.
const maxMarker = 16

// checkMarkers reports a key that holds data, though it can only be taken for a folder.
func checkMarkers(listed []schemes.Info) error {
	for _, entry := range listed {
		if entry.URL != nil && strings.HasSuffix(entry.URL.Path(), "/") && entry.Mode.IsRegular() && entry.Size > maxMarker {
			return fault.New(fault.ErrBlocked, "%s ends in a slash, so its %d bytes cannot be read as a file", entry.URL.Redacted(), entry.Size)
		}
	}
	return nil
}

func markedFolder(marker schemes.Info) schemes.Info {
	folder := folderInfo()
	folder.URL, folder.Name = marker.URL, marker.Name
	return folder
}

// trimNames takes the slash from the end of each folder's name.
func trimNames(folder *uri.URL, page *schemes.Listing) error {
	for i := range page.Entries {
		entry := &page.Entries[i]
		entry.Name = strings.TrimSuffix(entry.Name, "/")
		if folder.Literal() && !page.Deep && strings.Contains(entry.Name, "/") {
			return mistake(folder, fmt.Sprintf("listed %.80q, a Name with a slash, without Listing.Deep", entry.Name))
		}
	}
	return nil
}

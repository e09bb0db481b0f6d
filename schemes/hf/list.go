package hf

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/internal/format/digestfield"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var nextLink = lazyregexp.New(`(?i)<([^>]*)>[^<]*;\s*rel\s*=\s*"?next\b`)

func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	n, err := parseName(h.endpoint, req.URL)
	if err != nil {
		return nil, err
	}
	commit, err := h.pinCommit(ctx, req, n)
	if err != nil {
		return nil, err
	}
	u, err := pageURL(n.treeURL(commit), req)
	if err != nil {
		return nil, err
	}
	reply, err := h.Call(ctx, req, h.newCall(req, http.MethodGet, u).compose)
	if err != nil {
		return nil, err
	}
	items, err := readItems(reply.Body, n.root)
	if err != nil {
		return nil, err
	}
	cursor, hasMore := readCursor(reply.Header)
	listing := store.Listing(req, bucketlist.Page{Items: items, CutShort: hasMore && cursor == ""})
	listing.Next = cursor
	return listing, nil
}

func pageURL(tree *uri.URL, req *schemes.Request) (*uri.URL, error) {
	switch {
	case req.Cursor != "":
		return tree.Resolve("?" + req.Cursor)
	case req.Deep:
		return tree.WithParams(uri.Param{Name: "recursive", Value: "true"}), nil
	}
	return tree, nil
}

// readCursor keeps only the query of the link to the next page. A mirror passes on
// links to the hub itself, which must get neither the request nor the mirror's token.
func readCursor(header http.Header) (cursor string, hasMore bool) {
	match := nextLink().FindStringSubmatch(strings.Join(header["Link"], ","))
	if match == nil {
		return "", false
	}
	_, cursor, _ = strings.Cut(match[1], "?")
	return cursor, true
}

// entry is a file or a folder, as the hub lists it.
type entry struct {
	Type, Path, OID string
	Size            *int64
	// LFS is nil unless git holds only a pointer, of which OID is then the id.
	LFS *struct{ OID string }
}

// readItems starts each key with root.
func readItems(body []byte, root string) ([]bucketlist.Item, error) {
	var entries []entry
	err := json.Unmarshal(body, &entries)
	isListing := err == nil && entries != nil && !slices.ContainsFunc(entries, func(e entry) bool { return e.Path == "" })
	if !isListing {
		return nil, &schemes.StatusError{Message: "the hub's reply is not a listing"}
	}
	items := make([]bucketlist.Item, len(entries))
	for i, e := range entries {
		items[i] = e.item(root)
	}
	return items, nil
}

func (e entry) item(root string) bucketlist.Item {
	if e.Type == "directory" {
		return bucketlist.Item{Key: root + e.Path + "/", IsFolder: true}
	}
	id := digestfield.FromHubID(e.OID)
	if e.LFS != nil {
		id = digestfield.FromHubID(e.LFS.OID)
	}
	item := bucketlist.Item{Key: root + e.Path, Size: -1, Version: string(id), Digest: string(id)}
	if e.Size != nil {
		item.Size = *e.Size
	}
	return item
}

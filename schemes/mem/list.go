package mem

import (
	"cmp"
	"context"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// List gives one page. As on S3, a prefix with no keys is empty, and a folder lists its own
// marker, with no name. A cursor is the last key or folder that was listed, so writes leave it valid.
func (h handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	folder, err := locate(ctx, req.URL.Join(""))
	if err != nil {
		return nil, err
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	page := &schemes.Listing{Deep: req.Deep}
	for last := req.Cursor; ; {
		n := h.objects.seek(name{folder.bucket, keyAfter(last, folder.key, req.Deep)})
		if n == nil || n.name.bucket != folder.bucket || !strings.HasPrefix(n.name.key, folder.key) {
			return page, nil
		}
		if h.isFull(page) {
			page.Next = last
			return page, nil
		}
		rest, entry := n.name.key[len(folder.key):], n.object.listed()
		if first, _, isNested := strings.Cut(rest, "/"); isNested && !req.Deep {
			rest, entry = first+"/", schemes.Info{Size: -1, Mode: fs.ModeDir}
		}
		entry.Name, entry.URL = strings.TrimSuffix(rest, "/"), req.URL.Join(rest)
		page.Entries, last = append(page.Entries, entry), folder.key+rest
	}
}

// keyAfter returns the least key that a listing of prefix can show after the entry last, which is empty at the start.
func keyAfter(last, prefix string, isDeep bool) string {
	if last == "" {
		return prefix
	}
	if isFolder := !isDeep && last != prefix && strings.HasSuffix(last, "/"); isFolder {
		return strings.TrimSuffix(last, "/") + string('/'+1) // past all that it holds
	}
	return last + "\x00"
}

func (s *Store) isFull(page *schemes.Listing) bool {
	return len(page.Entries) == cmp.Or(s.pageSize, 1000)
}

// ListBuckets gives one page of the buckets that hold something. A cursor is the last that was listed.
func (h handler) ListBuckets(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	h.mu.RLock()
	defer h.mu.RUnlock()
	page := new(schemes.Listing)
	for last := req.Cursor; ; {
		n := h.objects.seek(name{bucket: last + "\x00"})
		if n == nil {
			return page, nil
		}
		if h.isFull(page) {
			page.Next = last
			return page, nil
		}
		last = n.name.bucket
		root, err := uri.Parser{Literal: true}.Parse(req.URL.Scheme() + "://" + last + "/")
		if err != nil {
			return nil, err
		}
		page.Entries = append(page.Entries, schemes.Info{URL: root, Name: last, Size: -1, Mode: fs.ModeDir})
	}
}

package http

import (
	"context"
	"io/fs"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/internal/htmlpage"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// List reads an index page. The entries are its links to the folder's direct
// children, which leaves out parents, sort orders and other sites.
func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	resp, err := h.do(h.newRequest(ctx, http.MethodGet, req), req, true)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if !htmlpage.Is(resp.Header.Get("Content-Type")) {
		return nil, fault.New(schemes.ErrNotDir, "not a folder: the server sent no index page")
	}
	body, err := htmlpage.Decode(resp.Body, resp.Header)
	if err != nil {
		return nil, fault.Cut(err)
	}
	folder := req.URL.WithoutQuery().Join("")
	within, listing, seen := folder.Segments(), &schemes.Listing{}, map[string]int{}
	within = within[:len(within)-1]
	for link, err := range htmlpage.Links(body, req.URL) {
		if err != nil {
			return nil, fault.Cut(err)
		}
		req.Alive()
		entry, ok := child(link, folder, within)
		if !ok {
			continue
		}
		// Apache links to each entry twice, from its icon and then from its name.
		if i, again := seen[entry.Name]; !again {
			seen[entry.Name] = len(listing.Entries)
			listing.Entries = append(listing.Entries, entry)
		} else if first := listing.Entries[i]; entry.Mode.IsDir() && !first.Mode.IsDir() || entry.Mode == first.Mode && first.ModTime.IsZero() {
			listing.Entries[i] = entry
		}
	}
	if len(listing.Entries) == 0 && !strings.HasSuffix(req.URL.Path(), "/") {
		return nil, fault.New(schemes.ErrNotDir, "not a folder: the page lists nothing below it; for the files that it links to, use --links")
	}
	return listing, nil
}

func child(link htmlpage.Link, folder *uri.URL, within []string) (schemes.Info, bool) {
	u, segments := link.URL, link.URL.Segments()
	info := schemes.Info{URL: u.WithoutUser().WithoutFragment(), Size: -1, Approximate: true}
	if len(segments) == len(within)+2 && segments[len(segments)-1] == "" {
		info.Mode, segments = fs.ModeDir, segments[:len(segments)-1]
	}
	if u.Origin() != folder.Origin() || len(segments) != len(within)+1 || segments[len(within)] == "" {
		return info, false
	}
	for i, segment := range within {
		if segments[i] != segment {
			return info, false
		}
	}
	info.Name = segments[len(within)]
	if columns := indexColumns().FindStringSubmatch(link.After); columns != nil {
		for _, layout := range []string{"02-Jan-2006 15:04", "2006-01-02 15:04"} {
			if modTime, err := time.Parse(layout, columns[1]); err == nil {
				info.ModTime = modTime
			}
		}
		// A size such as 1.2K is too rough to show as a number of bytes.
		if size, err := strconv.ParseInt(columns[2], 10, 64); err == nil && !info.Mode.IsDir() {
			info.Size = size
		}
	}
	return info, true
}

// indexColumns matches the time and size that nginx and Apache print after a link.
var indexColumns = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\s*(\S{10,11} \d\d:\d\d)(?::\d\d)?\s+(\S+)`)
})

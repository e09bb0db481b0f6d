package http

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// formatBytes is how much of an answer is looked at to name its format.
const formatBytes = 512

// List reads an index page. The entries are its links to what lies below the
// folder, which leaves out parents, sort orders and other sites. An answer that
// is no index is an error, and one that shows more than its entries is incomplete.
func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	resp, err := h.do(h.newRequest(ctx, http.MethodGet, req), req, true)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNonAuthoritativeInfo {
		return nil, noIndex(req.URL, refusal(resp.StatusCode).Message)
	}
	decoded, err := htmlpage.Decode(resp.Body, resp.Header)
	if err != nil {
		return nil, fault.Cut(err)
	}
	start, err := io.ReadAll(io.LimitReader(decoded, formatBytes))
	if err != nil {
		return nil, fault.Cut(err)
	}
	mediaType := resp.Header.Get("Content-Type")
	err = checkIsPage(req.URL, mediaType, start)
	if err != nil {
		return nil, err
	}
	page := newIndexPage(req.URL, resp.Header)
	for link, err := range page.Links(io.MultiReader(bytes.NewReader(start), decoded), req.URL) {
		if err != nil {
			return nil, fault.Cut(err)
		}
		req.Alive()
		page.add(link)
	}
	// No page was sent at all, where a blank one could stand in front of files.
	page.absent = len(start) == 0 && mediaType == ""
	return page.listing()
}

// checkIsPage names the other forms that listings take, given how an answer starts.
func checkIsPage(u *uri.URL, mediaType string, start []byte) error {
	isBucket := bytes.Contains(start, []byte("<ListBucketResult")) || bytes.Contains(start, []byte("<EnumerationResults"))
	switch {
	case isBucket && path.Ext(u.Path()) != ".xml":
		return &schemes.StatusError{Message: "the server sent a bucket's listing in XML, not an index page"}
	case htmlpage.Is(mediaType):
		return nil
	case strings.Contains(mediaType, "json"):
		return noIndex(u, "JSON")
	case strings.Contains(mediaType, "xml"):
		return noIndex(u, "XML")
	}
	return noIndex(u, "something other than HTML")
}

// noIndex gives [schemes.ErrNotDir] only where the URL could be a file's, since
// callers then take the answer for that file.
func noIndex(u *uri.URL, sent string) error {
	if !namesFolder(u) {
		return fault.New(schemes.ErrNotDir, "not a folder: the server sent no index page")
	}
	return &schemes.StatusError{Message: "the server sent " + sent + ", not an index page"}
}

func namesFolder(u *uri.URL) bool { return strings.HasSuffix(u.Path(), "/") }

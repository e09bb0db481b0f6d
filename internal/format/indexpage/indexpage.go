// Package indexpage reads a web server's index page as the listing of a folder.
// It makes no request, and assumes only that the page came with a status of
// success: it may be a login form, a notice, or part of a longer index.
package indexpage

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Read reads the page at u, and calls alive for each link. The entries are its
// links to what lies below the folder, which leaves out parents, sort orders and
// other sites. An answer that is no index is an error, and one that shows more
// than its entries is incomplete.
func Read(u *uri.URL, header http.Header, body io.Reader, alive func()) (*schemes.Listing, error) {
	mediaType := header.Get("Content-Type")
	if !htmlpage.Is(mediaType) {
		return nil, OtherType(u, mediaType)
	}
	decoded, err := coding.Decode(body, header)
	if err != nil {
		return nil, fault.Cut(err)
	}
	start, err := io.ReadAll(io.LimitReader(decoded, 1))
	if err != nil {
		return nil, fault.Cut(err)
	}
	page := newIndexPage(u, header)
	for link, err := range page.Links(io.MultiReader(bytes.NewReader(start), decoded), u) {
		if err != nil {
			return nil, fault.Cut(err)
		}
		alive()
		if page.add(link); page.tooLarge != nil {
			return nil, page.tooLarge
		}
	}
	// No page was sent at all, where a blank one could stand in front of files.
	page.isEmptyBody = len(start) == 0 && mediaType == ""
	return page.listing()
}

// OtherType is [NoIndex] for an answer whose media type is no page's.
func OtherType(u *uri.URL, mediaType string) error {
	switch {
	case strings.Contains(mediaType, "json"):
		return NoIndex(u, "JSON")
	case strings.Contains(mediaType, "xml"):
		return NoIndex(u, "XML")
	}
	return NoIndex(u, "something other than HTML")
}

// NoIndex reports that the server answered u with what sent describes. It gives
// [schemes.ErrNotDir] only where the URL could be a file's, since callers then
// take the answer for that file.
func NoIndex(u *uri.URL, sent string) error {
	if !namesFolder(u) {
		return fault.New(schemes.ErrNotDir, "not a folder: the server sent no index page")
	}
	return &schemes.StatusError{Message: "the server sent " + sent + ", not an index page"}
}

func namesFolder(u *uri.URL) bool { return strings.HasSuffix(u.Path(), "/") }

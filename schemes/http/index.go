package http

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/bucketindex"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/format/indexpage"
	"github.com/fetch/fetch/internal/format/nginxlist"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
)

// formatBytes is how much of a response is read to detect its format.
const formatBytes = 512

// indexResult is the outcome of a GET of a folder.
type indexResult struct {
	listing *schemes.Listing
	err     error
	// isFinal says that neither WebDAV nor a bucket's listing could give a better result.
	isFinal bool
	// fromObjectStore says that object storage answered as if the folder were a key.
	fromObjectStore bool
}

// getIndex sends a GET for a folder, and reads the response as an index or a bucket's listing.
func (h *handler) getIndex(ctx context.Context, req *schemes.Request) (x indexResult) {
	resp, err := h.web.Do(ctx, req, web.Message{Method: http.MethodGet, Repeat: true, ReadError: detectObjectStore(&x.fromObjectStore)})
	if err != nil {
		x.err = err
		x.isFinal = !mayHideFolder(err)
		return x
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNonAuthoritativeInfo {
		return indexResult{err: indexpage.NoIndex(req.URL, web.Refusal(resp.StatusCode).Message)}
	}
	start, body, err := peek(resp)
	if err != nil {
		return indexResult{err: fault.Cut(err), isFinal: true}
	}
	folder, isBucket := bucketindex.At(req.URL, resp.Header, start)
	if isBucket {
		x.listing, x.err = h.readBucket(ctx, req, folder, body)
		x.isFinal = true
		return x
	}
	x.listing, x.err = readIndex(req, resp.Header, start, body)
	isFile := errors.Is(x.err, schemes.ErrNotDir) && !isPage(resp.Header)
	x.isFinal = isFile || fault.IsTransient(x.err) || errors.Is(x.err, schemes.ErrTooLarge)
	x.fromObjectStore = len(start) == 0 && hasSlash(req.URL) && bucketindex.IsStore(resp.Header, nil) // the empty object that marks a folder
	return x
}

// peek returns the first bytes of a response's decoded body, and a reader for the whole of it.
func peek(resp *http.Response) (start []byte, body io.Reader, err error) {
	decoded, err := coding.Decode(resp.Body, resp.Header)
	if err != nil {
		return nil, nil, err
	}
	start, err = io.ReadAll(io.LimitReader(decoded, formatBytes))
	return start, io.MultiReader(bytes.NewReader(start), decoded), err
}

// readIndex parses an index in HTML, or in the JSON or XML of nginx.
func readIndex(req *schemes.Request, header http.Header, start []byte, body io.Reader) (*schemes.Listing, error) {
	mediaType := header.Get("Content-Type")
	isData := strings.Contains(mediaType, "json") || strings.Contains(mediaType, "xml")
	switch {
	case htmlpage.Is(mediaType):
		decoded := header.Clone()
		decoded.Del("Content-Encoding")
		return indexpage.Read(req.URL, decoded, body, req.Alive)
	case isData && hasSlash(req.URL): // without the slash, it is a file that holds an index
		listing, err := nginxlist.Read(req.URL, start, body, req.Alive)
		if err == nil {
			noteNextPage(listing, header)
		}
		if !errors.Is(err, nginxlist.ErrOtherDocument) {
			return listing, err
		}
	}
	return nil, indexpage.OtherType(req.URL, mediaType)
}

// noteNextPage marks a listing as incomplete if its reply links to a next page.
func noteNextPage(listing *schemes.Listing, header http.Header) {
	if indexpage.LinksToNextPage(header) {
		listing.Incomplete = &schemes.StatusError{Message: "the listing is incomplete: it goes on to a next page"}
	}
}

package http

import (
	"context"
	"errors"
	"io/fs"
	"net/http"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/davlist"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
)

// List warns if the stored login was not sent, since a server may then show fewer files and never ask for it.
func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	listing, err := h.list(ctx, req)
	if err != nil || !req.AwaitChallenge || !h.web.WithholdsLogin(req) {
		return listing, err
	}
	var isFirst bool
	h.learn(req, func(w *ways) { isFirst, w.wasListedAnonymously = !w.wasListedAnonymously, true })
	if isFirst {
		h.logger.WarnContext(ctx, "listed without the stored login, since this plain-http server did not ask for it", "url", req.URL.Redacted(), "remedy", fault.ChooseLogin)
	}
	return listing, nil
}

// list starts with GET, unless the server is known to speak WebDAV. So an ordinary
// server, or a link that works once, first sees the request that it expects.
func (h *handler) list(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	switch {
	case req.Cursor != "":
		return h.nextBucketPage(ctx, req)
	case h.known(req).speaksDAV && !req.URL.HasQuery():
		return h.listByDAVFirst(ctx, req)
	}
	x := h.getIndex(ctx, req)
	switch {
	case x.isFinal:
		return x.listing, x.err
	case x.fromStore:
		return h.listPrefix(ctx, req, x)
	case x.err == nil:
		return h.improveByDAV(ctx, req, x.listing)
	}
	return h.listDespite(ctx, req, x.err)
}

// listByDAVFirst falls back on GET, since WebDAV may serve only a part of a site.
func (h *handler) listByDAVFirst(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	found, err := h.propfind(ctx, req, withEntries)
	if err == nil {
		return listingOf(found)
	}
	if isSetback(err) || errors.Is(err, schemes.ErrTooLarge) {
		return nil, err
	}
	x := h.getIndex(ctx, req)
	switch {
	case x.err == nil && castsDoubt(err, x.listing):
		return nil, err
	case x.err == nil, x.isFinal, errors.Is(err, errors.ErrUnsupported):
		return x.listing, x.err
	case isRedirect(err) && !web.HasStatus(x.err, http.StatusMethodNotAllowed):
		return nil, x.err
	}
	return nil, err
}

// improveByDAV prefers WebDAV's listing to a page's, which is rough and may hide names.
func (h *handler) improveByDAV(ctx context.Context, req *schemes.Request, page *schemes.Listing) (*schemes.Listing, error) {
	if req.URL.HasQuery() || !h.known(req).isWorthAsking() { // a query may choose among the entries
		return page, nil
	}
	found, err := h.tryPropfind(ctx, req, withEntries)
	switch {
	case err == nil && found.IsFolder:
		return &found.Listing, nil
	case h.known(req).speaksDAV && fault.IsTransient(err), castsDoubt(err, page):
		return nil, err
	}
	return page, ctx.Err()
}

// listDespite asks by WebDAV for a folder of which GET gave no index. An ordinary
// server may answer that in any way, so as a rule the first refusal stands.
func (h *handler) listDespite(ctx context.Context, req *schemes.Request, refusal error) (*schemes.Listing, error) {
	refusesGet := web.HasStatus(refusal, http.StatusMethodNotAllowed)
	if !h.known(req).isWorthAskingAgain() {
		return nil, refusal
	}
	found, err := h.tryPropfind(ctx, req, withEntries)
	switch {
	case err == nil && (found.IsFolder || !hasSlash(req.URL)):
		return listingOf(found)
	case err == nil, errors.Is(err, errors.ErrUnsupported):
		return nil, refusal
	case fault.IsBusy(err), h.known(req).speaksDAV && !isRedirect(err):
		return nil, err
	case refusesGet && (isRedirect(err) || errors.Is(err, fs.ErrPermission)):
		return nil, err
	}
	return nil, refusal
}

// castsDoubt reports a multistatus that could not be read, beside a page that may be only a blank.
func castsDoubt(err error, page *schemes.Listing) bool {
	return errors.Is(err, schemes.ErrTooLarge) || errors.Is(err, davlist.ErrNoListing) && len(page.Entries) == 0
}

func listingOf(found *davlist.Resource) (*schemes.Listing, error) {
	if !found.IsFolder {
		return nil, schemes.ErrNotDir
	}
	return &found.Listing, nil
}

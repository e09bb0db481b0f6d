package http

import (
	"context"
	"net/http"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file finds the folders that GET and HEAD do not show to be folders. It asks
// only on some sign of one, so that a plain download costs no other request.

// get is [web.Client.Get], but fails with [schemes.ErrIsDir] for a folder that has no page.
func (h *handler) get(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	known := h.known(req)
	isLikely := known.speaksDAV || known.isBucket
	namesFolder := hasSlash(req.URL) && !req.URL.HasQuery()
	var message web.Message
	var fromStore bool
	if isLikely || namesFolder {
		message.ReadError = noticeStore(&fromStore)
	}
	resp, err := h.web.Get(ctx, req, message)
	isLikely = isLikely || web.HasStatus(err, http.StatusMethodNotAllowed) || namesFolder && (fromStore || web.HasStatus(err, http.StatusForbidden))
	switch {
	case req.Version != "": // it was a file
	case err == nil && h.isPlaceholder(ctx, req, resp.Info.Header):
		resp.Body.Close()
		return nil, schemes.ErrIsDir
	case isLikely && mayHideFolder(err) && h.isHiddenFolder(ctx, req, fromStore):
		return nil, schemes.ErrIsDir
	}
	return resp, err
}

// isPlaceholder reports a page that stands for a folder, and is no index of it.
// An index needs the slash, or its links would lead astray.
func (h *handler) isPlaceholder(ctx context.Context, req *schemes.Request, header http.Header) bool {
	known := h.known(req)
	isLikely := isNextcloud(req.URL) || known.speaksDAV && !hasSlash(req.URL)
	return isLikely && isMadeUp(header) && known.isWorthAskingAgain() && h.isDAVFolder(ctx, req)
}

// isNextcloud reports the WebDAV paths of Nextcloud and ownCloud.
func isNextcloud(u *uri.URL) bool {
	return strings.Contains(u.Path(), "/remote.php/") || strings.Contains(u.Path(), "/public.php/")
}

// isHiddenFolder asks about a URL that the server has refused.
func (h *handler) isHiddenFolder(ctx context.Context, req *schemes.Request, fromStore bool) bool {
	if fromStore {
		_, err := h.findPrefix(ctx, req)
		return err == nil
	}
	return h.known(req).isWorthAskingAgain() && h.isDAVFolder(ctx, req)
}

// isFolderPage asks about a URL that has answered HEAD with header.
func (h *handler) isFolderPage(ctx context.Context, req *schemes.Request, header http.Header) bool {
	known := h.known(req)
	if known.speaksDAV {
		return (hasSlash(req.URL) || isMadeUp(header)) && h.isDAVFolder(ctx, req)
	}
	isLikely := isMadeUp(header) && (looksLikeFolder(req.URL) || isNextcloud(req.URL))
	return isLikely && known.isWorthAsking() && h.isDAVFolder(ctx, req)
}

func (h *handler) isDAVFolder(ctx context.Context, req *schemes.Request) bool {
	found, err := h.tryPropfind(ctx, req, itselfOnly)
	return err == nil && found.IsFolder
}

// looksLikeFolder is false with a query, since such a link may work only once.
func looksLikeFolder(u *uri.URL) bool { return !u.HasQuery() && path.Ext(u.Path()) == "" }

// isPage reports a reply that could stand for a folder.
func isPage(header http.Header) bool {
	return htmlpage.Is(header.Get("Content-Type")) || isMadeUp(header)
}

// isMadeUp reports a page or a notice that is no stored file.
func isMadeUp(header http.Header) bool {
	mediaType := header.Get("Content-Type")
	isText := htmlpage.Is(mediaType) || strings.HasPrefix(mediaType, "text/plain")
	return isText && !isStored(header) && header.Get("Content-Disposition") == ""
}

func isStored(header http.Header) bool {
	return header.Get("Etag") != "" || header.Get("Last-Modified") != ""
}

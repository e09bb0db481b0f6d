package http

import (
	"context"
	"net/http"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file detects the folders that GET and HEAD do not show to be folders. It probes
// only when something suggests one, so that a plain download costs no other request.

// get is [web.Client.Get], but fails with [schemes.ErrIsDir] for a folder that has no page.
func (h *handler) get(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	known := h.known(req)
	isLikely := known.speaksDAV || known.isBucket
	namesFolder := hasSlash(req.URL) && !req.URL.HasQuery()
	var message web.Message
	var detected *bool
	if isLikely || namesFolder {
		detected = new(bool)
		message.ReadError = detectObjectStore(detected)
	}
	resp, err := h.web.Get(ctx, req, message)
	fromObjectStore := detected != nil && *detected
	isUnlistedFolder := namesFolder && (fromObjectStore || fault.HasStatus(err, http.StatusForbidden))
	isLikely = isLikely || isUnlistedFolder || fault.HasStatus(err, http.StatusMethodNotAllowed)
	mayBeHidden := isLikely && mayHideFolder(err)
	switch {
	case req.Version != "": // an earlier response showed it to be a file
	case err == nil:
		if err := h.checkNoPlaceholder(ctx, req, resp.Info.Header); err != nil {
			resp.Body.Close()
			return nil, err
		}
	case mayBeHidden && h.isHiddenFolder(ctx, req, fromObjectStore):
		return nil, schemes.ErrIsDir
	}
	return resp, err
}

// checkNoPlaceholder fails with [schemes.ErrIsDir] if a response is a page that a WebDAV server shows for a folder, and
// not an index of it. A real index has a URL with a slash, or its relative links would be wrong.
func (h *handler) checkNoPlaceholder(ctx context.Context, req *schemes.Request, header http.Header) error {
	known := h.known(req)
	isLikely := isNextcloud(req.URL) || known.speaksDAV && !hasSlash(req.URL)
	isWorthProbing := isLikely && isGenerated(header) && known.mayProbeAfterFailure()
	if !isWorthProbing {
		return nil
	}
	switch found, err := h.probeDAV(ctx, req, itselfOnly); {
	case err == nil && found.IsFolder:
		return schemes.ErrIsDir
	case fault.IsTransient(err) && isNextcloud(req.URL):
		return err
	}
	return nil
}

// isNextcloud reports whether u has a WebDAV path of Nextcloud or ownCloud.
func isNextcloud(u *uri.URL) bool {
	return strings.Contains(u.Path(), "/remote.php/") || strings.Contains(u.Path(), "/public.php/")
}

// isHiddenFolder probes whether a URL that the server has refused is a folder.
func (h *handler) isHiddenFolder(ctx context.Context, req *schemes.Request, fromObjectStore bool) bool {
	if fromObjectStore {
		_, err := h.findPrefix(ctx, req)
		return err == nil
	}
	return h.known(req).mayProbeAfterFailure() && h.isDAVFolder(ctx, req)
}

// isFolderPage probes whether a URL is a folder, if the header that it gave to HEAD suggests that.
func (h *handler) isFolderPage(ctx context.Context, req *schemes.Request, header http.Header) bool {
	known := h.known(req)
	if known.speaksDAV {
		isLikely := hasSlash(req.URL) || isGenerated(header)
		return isLikely && h.isDAVFolder(ctx, req)
	}
	isLikely := isGenerated(header) && (looksLikeFolder(req.URL) || isNextcloud(req.URL))
	isWorthProbing := isLikely && known.mayProbe()
	return isWorthProbing && h.isDAVFolder(ctx, req)
}

func (h *handler) isDAVFolder(ctx context.Context, req *schemes.Request) bool {
	found, err := h.probeDAV(ctx, req, itselfOnly)
	return err == nil && found.IsFolder
}

// looksLikeFolder reports whether u has no extension and no query. A URL with a query may work only once, so it is
// not probed.
func looksLikeFolder(u *uri.URL) bool { return !u.HasQuery() && path.Ext(u.Path()) == "" }

// isPage reports whether a response could be a server's page for a folder.
func isPage(header http.Header) bool {
	return htmlpage.Is(header.Get("Content-Type")) || isGenerated(header)
}

// isGenerated reports whether a response is a page or a notice that the server made, and not a stored file.
func isGenerated(header http.Header) bool {
	mediaType := header.Get("Content-Type")
	isText := htmlpage.Is(mediaType) || strings.HasPrefix(mediaType, "text/plain")
	return isText && !web.HasValidator(header) && header.Get("Content-Disposition") == ""
}

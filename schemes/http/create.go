package http

import (
	"context"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file stores a file that must replace none. If-None-Match is not enough for that on WebDAV:
// Apache checks it only before it reads the body, and some servers ignore it.

// cleanUpTimeout bounds the removal of a temporary file, which goes on after the caller has cancelled.
const cleanUpTimeout = 5 * time.Second

// canMove reports that the server offers MOVE in the folder of req's URL. It asks once.
func (h *handler) canMove(ctx context.Context, req *schemes.Request) bool {
	if req.URL.HasQuery() || hasSlash(req.URL) { // a signed URL allows only its own name
		return false
	}
	if known := h.known(req); known.knowsMove {
		return known.canMove
	}
	resp, err := h.web.Do(ctx, aside(req, folderOf(req.URL)), web.Message{Method: http.MethodOptions})
	if err != nil {
		return false
	}
	web.Discard(resp)
	allowed := strings.Join(resp.Header["Allow"], ",")
	canMove := resp.Header.Get("Dav") != "" && strings.Contains(allowed, "MOVE")
	if canMove || !strings.Contains(allowed, "MKCOL") { // a folder that is missing allows only that
		h.learn(req, func(w *ways) { w.knowsMove, w.canMove = true, canMove })
	}
	return canMove
}

// createByMoving uploads under a temporary name, and then moves the file without overwriting.
func (h *handler) createByMoving(ctx context.Context, req *schemes.UploadRequest) error {
	temporary := *req
	temporary.URL = folderOf(req.URL).Join(tempname.New() + path.Ext(path.Base(req.URL.Path())))
	err := h.web.Put(ctx, &temporary, web.Message{Header: timeField(req.ModTime)})
	isStored := err == nil
	if isStored {
		err = h.moveToFreeName(ctx, aside(&req.Request, temporary.URL), req.URL)
	}
	if err == nil {
		return nil
	}
	h.discard(ctx, aside(&req.Request, temporary.URL))
	if web.HasStatus(err, http.StatusForbidden, http.StatusMethodNotAllowed, http.StatusNotImplemented) || isStored && web.HasStatus(err, http.StatusBadGateway) {
		h.learn(&req.Request, func(w *ways) { w.canMove = false })
		return fault.Mark(fault.ErrAskAgain, err)
	}
	return err
}

func (h *handler) moveToFreeName(ctx context.Context, from *schemes.Request, to *uri.URL) error {
	from.Alive()
	resp, err := h.web.Do(ctx, from, web.Message{Method: "MOVE", Header: http.Header{"Destination": {to.String()}, "Overwrite": {"F"}}})
	if err != nil {
		return web.Condition{Absent: true}.Explain(err)
	}
	web.Discard(resp)
	if resp.StatusCode != http.StatusCreated && resp.StatusCode != http.StatusNoContent {
		return &schemes.StatusError{Code: resp.StatusCode, Message: "the server answered MOVE with " + web.Refusal(resp.StatusCode).Message}
	}
	return nil
}

// discard removes a temporary file, which may not exist.
func (h *handler) discard(ctx context.Context, temporary *schemes.Request) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	if resp, err := h.web.Do(ctx, temporary, web.Message{Method: http.MethodDelete}); err == nil {
		web.Discard(resp)
	}
}

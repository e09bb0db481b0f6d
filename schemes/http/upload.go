package http

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Upload makes the folders that a WebDAV server lacks, and then has the client send the file again.
func (h *handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	target := req.URL.String()
	isSecondTry := h.mended.Get(target)
	if isSecondTry {
		h.mended.Set(target, false)
	}
	refusal := h.put(ctx, req)
	if refusal == nil {
		return h.describeUpload(ctx, req)
	}
	if isSecondTry || !h.mayLackFolder(&req.Request, refusal) {
		return refusal
	}
	err := h.makeFolder(ctx, &req.Request, parentOf(req.URL))
	switch {
	case err == nil:
		h.mended.Set(target, true)
		return fault.Mark(fault.ErrAskAgain, fmt.Errorf("%w, for want of a folder that is there now", refusal))
	case errors.Is(err, schemes.ErrNotDir), fault.IsBusy(err):
		return err
	case h.known(&req.Request).speaksDAV && (errors.Is(err, fs.ErrPermission) || isSetback(err)):
		return fmt.Errorf("making the folder: %w", err)
	}
	h.learn(&req.Request, (*ways).noteMiss)
	return refusal
}

// put makes one attempt to store the file, under the request's condition.
func (h *handler) put(ctx context.Context, req *schemes.UploadRequest) error {
	if req.IfAbsent && h.canMove(ctx, &req.Request) {
		return h.createByMoving(ctx, req)
	}
	condition := web.UploadConditionOf(req)
	header := condition.Header()
	maps.Copy(header, timeField(req.ModTime))
	return condition.Explain(h.web.Put(ctx, req, web.Message{Header: header}))
}

// timeField is how Nextcloud, ownCloud and rclone are told a file's time. Other servers ignore it.
func timeField(modTime time.Time) http.Header {
	if modTime.IsZero() {
		return nil
	}
	return http.Header{"X-Oc-Mtime": {strconv.FormatInt(modTime.Unix(), 10)}}
}

// MakeFolder looks first, so that a server without WebDAV is told apart from one that refuses.
func (h *handler) MakeFolder(ctx context.Context, req *schemes.Request) error {
	folder := aside(req, req.URL.Join(""))
	found, err := h.propfind(ctx, folder, itselfOnly)
	switch {
	case err == nil && found.IsFile:
		return schemes.ErrNotDir
	case err == nil, isSetback(err), isRedirect(err), web.HasStatus(err, http.StatusUnauthorized):
		return err
	case !errors.Is(err, fs.ErrNotExist):
		return errNoDAV
	}
	err = h.makeFolder(ctx, req, folder.URL)
	if err != nil && !isSetback(err) && !h.known(req).speaksDAV && !h.offersDAV(ctx, folder) {
		return errNoDAV
	}
	return err
}

// mayLackFolder knows that some servers say 404, where the standard has 409.
func (h *handler) mayLackFolder(req *schemes.Request, refusal error) bool {
	if hasSlash(req.URL) || parentOf(req.URL) == nil {
		return false
	}
	isWorthTrying := !req.URL.HasQuery() && h.known(req).isWorthAskingAgain()
	return web.HasStatus(refusal, http.StatusConflict) || web.HasStatus(refusal, http.StatusNotFound) && isWorthTrying
}

// makeFolder sees to it that folder, and those above it, are there.
func (h *handler) makeFolder(ctx context.Context, req *schemes.Request, folder *uri.URL) error {
	err := h.mkcol(ctx, aside(req, folder))
	parent := parentOf(folder)
	if parent == nil || !web.HasStatus(err, http.StatusConflict) {
		return err
	}
	err = h.makeFolder(ctx, req, parent)
	if err != nil {
		return err
	}
	return h.mkcol(ctx, aside(req, folder))
}

// mkcol takes a folder that is there already, as another upload may have just made it.
func (h *handler) mkcol(ctx context.Context, req *schemes.Request) error {
	req.Alive()
	resp, err := h.web.Do(ctx, req, web.Message{Method: "MKCOL"})
	switch {
	case err == nil && resp.StatusCode == http.StatusCreated:
		web.Discard(resp)
		return nil
	case err == nil:
		web.Discard(resp)
		err = errNoDAV
	case isSetback(err), web.HasStatus(err, http.StatusConflict):
		return err
	}
	found, lookErr := h.examine(ctx, req, itselfOnly)
	switch {
	case lookErr == nil && found.IsFolder:
		return nil
	case lookErr == nil && found.IsFile:
		return fault.New(schemes.ErrNotDir, "a file is in the way of the folder %s", req.URL.Path())
	case web.HasStatus(err, http.StatusLocked): // a server may lock the name while it makes the folder for another
		h.learn(req, (*ways).noteDAV)
		return &schemes.TransientError{Err: err}
	case errors.Is(err, fs.ErrPermission) && h.offersDAV(ctx, req):
		h.learn(req, (*ways).noteDAV)
	}
	return err
}

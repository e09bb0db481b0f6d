package http

import (
	"context"
	"errors"
	"io/fs"
	"net/http"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
)

// describeUpload tells the client what the server has at req.URL, now that it has accepted an upload. PROPFIND
// has the last word, since a cache may answer HEAD. A server that only receives says nothing, which is no error.
func (h *handler) describeUpload(ctx context.Context, req *schemes.UploadRequest) error {
	ctx, cancel := context.WithTimeout(ctx, min(maxTryWait, h.stallTimeout/2))
	defer cancel()
	asked := aside(&req.Request, req.URL)
	asked.Replied = nil // so that the last reply that the caller sees is the upload's
	var info *schemes.Info
	var headErr error
	if !h.known(asked).speaksDAV {
		info, headErr = h.describeByHead(ctx, asked)
	}
	isInDoubt := info != nil && info.Size != req.Size || errors.Is(headErr, fs.ErrNotExist)
	if !req.URL.HasQuery() && (isInDoubt || h.known(asked).speaksDAV) {
		found, err := h.propfind(ctx, asked, itselfOnly)
		switch {
		case err == nil && found.IsFile && found.Self.Size >= 0:
			info = &found.Self
		case errors.Is(err, fs.ErrNotExist) && h.isInDAVFolder(ctx, asked):
			return fault.ErrNotStored
		case fault.IsTransient(err) && h.known(asked).speaksDAV:
			return err
		}
	}
	if info != nil && req.Stored != nil {
		req.Stored(*info)
	}
	return nil
}

// describeByHead returns nil for an answer that is made on demand, or is about other bytes than are stored.
func (h *handler) describeByHead(ctx context.Context, req *schemes.Request) (*schemes.Info, error) {
	req.Alive()
	resp, err := h.web.Do(ctx, req, web.Message{Method: http.MethodHead})
	if err != nil {
		return nil, err
	}
	resp.Body.Close()
	describesFile := resp.StatusCode == http.StatusOK && resp.ContentLength >= 0 && isStored(resp.Header)
	if !describesFile || resp.Header.Get("Content-Encoding") != "" {
		return nil, nil
	}
	return new(web.Describe(resp)), nil
}

func (h *handler) isInDAVFolder(ctx context.Context, req *schemes.Request) bool {
	found, err := h.propfind(ctx, aside(req, folderOf(req.URL)), itselfOnly)
	return err == nil && found.IsFolder
}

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

// describeUpload passes to req.Stored what the server has at req.URL after an upload. PROPFIND overrules HEAD,
// which a cache may answer. A server that only accepts uploads describes nothing, which is no error.
func (h *handler) describeUpload(ctx context.Context, req *schemes.UploadRequest) error {
	ctx, cancel := context.WithTimeout(ctx, min(probeTimeout, h.stallTimeout/2))
	defer cancel()
	asked := sideRequest(&req.Request, req.URL)
	asked.Replied = nil // so that the last reply that the caller sees is the upload's
	var info *schemes.Info
	var headErr error
	if !h.known(asked).speaksDAV {
		info, headErr = h.describeByHead(ctx, asked)
	}
	isInDoubt := info != nil && info.Size != req.Size || errors.Is(headErr, fs.ErrNotExist)
	wantsPropfind := isInDoubt || h.known(asked).speaksDAV
	if wantsPropfind && !req.URL.HasQuery() {
		found, err := h.propfind(ctx, asked, itselfOnly)
		isSizedFile := err == nil && found.IsFile && found.Self.Size >= 0
		switch {
		case isSizedFile:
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

// describeByHead describes a stored file by HEAD. It returns nil if the response is generated, or describes a
// compressed form.
func (h *handler) describeByHead(ctx context.Context, req *schemes.Request) (*schemes.Info, error) {
	resp, err := h.head(ctx, req)
	if err != nil {
		return nil, err
	}
	describesFile := resp.StatusCode == http.StatusOK && resp.ContentLength >= 0 && web.HasValidator(resp.Header)
	if !describesFile || resp.Header.Get("Content-Encoding") != "" {
		return nil, nil
	}
	return new(web.Describe(resp)), nil
}

func (h *handler) isInDAVFolder(ctx context.Context, req *schemes.Request) bool {
	found, err := h.propfind(ctx, sideRequest(req, folderOf(req.URL)), itselfOnly)
	return err == nil && found.IsFolder
}

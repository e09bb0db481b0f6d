// Package http handles http and https URLs, over HTTP/1.1 and HTTP/2, on
// go-retryablehttp. Folders are index pages, and uploads are PUT requests.
package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/fetch/fetch/schemes"
)

// Config configures the handler. The zero value works.
type Config struct {
	// UserAgent is sent to every server. The default is "fetch".
	UserAgent string
}

// New is the [schemes.Factory] for http and https URLs.
func (c Config) New(env *schemes.Env) (schemes.Handler, error) {
	return &handler{env: env, userAgent: cmp.Or(c.UserAgent, "fetch"), clients: newClients(env)}, nil
}

type handler struct {
	env       *schemes.Env
	userAgent string
	clients   clients
	// expectRefused says that a server would not be asked before an upload.
	expectRefused atomic.Bool
}

func (h *handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	resp, err := h.get(ctx, req)
	if err == nil && isUnpackedInTransit(resp.Info.Header, req) {
		resp.Body.Close()
		return h.get(ctx, acceptingGzip(req))
	}
	return resp, err
}

func (h *handler) get(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	r := h.newRequest(ctx, http.MethodGet, req)
	ranged := req.Offset > 0 || req.Length > 0
	if ranged {
		r.Header.Set("Range", rangeHeader(req.Offset, req.Length))
		if strings.HasSuffix(req.Version, `"`) {
			r.Header.Set("If-Range", req.Version)
		}
	}
	resp, err := h.do(r, req, true)
	if err == nil && resp.StatusCode == http.StatusOK && r.Header.Get("If-Range") != "" &&
		resp.Header.Get("Etag") == req.Version && acceptsRanges(resp) {
		// Some servers never match an ETag in If-Range, not even their own.
		resp.Body.Close()
		r = r.Clone(ctx)
		r.Header.Del("If-Range")
		resp, err = h.do(r, req, true)
	}
	if err != nil {
		return nil, err
	}
	return respond(resp, ranged)
}

// Stat tries HEAD, which many servers refuse or get wrong while GET works, as
// with a URL that is signed for GET.
func (h *handler) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	resp, err := h.do(h.newRequest(ctx, http.MethodHead, req), req, false)
	if err != nil {
		if isAboutHead(err) {
			req.Retry(err) // it was an attempt, though GET needs no wait
			return schemes.Info{}, errors.ErrUnsupported
		}
		return schemes.Info{}, err
	}
	resp.Body.Close()
	if isUnpackedInTransit(resp.Header, req) {
		return h.Stat(ctx, acceptingGzip(req))
	}
	if resp.StatusCode != http.StatusOK || resp.ContentLength <= 0 && resp.Header.Get("Etag") == "" {
		return schemes.Info{}, errors.ErrUnsupported
	}
	return describe(resp), nil
}

func (h *handler) Close() error {
	h.clients.close()
	return nil
}

// newRequest builds the request from the URL's parts, so that it is sent as written.
func (h *handler) newRequest(ctx context.Context, method string, req *schemes.Request) *http.Request {
	header := make(http.Header, len(req.Header)+4)
	header["User-Agent"] = []string{h.userAgent}
	header["Accept"] = []string{"*/*"}
	header["Accept-Encoding"] = []string{"identity"}
	r := &http.Request{Method: method, URL: req.URL.StdURL(), Header: header, Host: req.Header.Get("Host")}
	if req.Credential != (schemes.Credential{}) {
		r.SetBasicAuth(req.Credential.User, req.Credential.Password)
	}
	maps.Copy(header, req.Header)
	return r.WithContext(ctx)
}

func rangeHeader(offset, length int64) string {
	if length == 0 {
		return fmt.Sprintf("bytes=%d-", offset)
	}
	return fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)
}

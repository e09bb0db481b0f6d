package http

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/coding"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/davlist"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// depth is how far a PROPFIND looks.
type depth string

const (
	itselfOnly  depth = "0"
	withEntries depth = "1"
)

// maxTryWait bounds the wait for a server that may never answer a method that it does not know.
const maxTryWait = 10 * time.Second

var errNoDAV = fault.New(errors.ErrUnsupported, "the server does not speak WebDAV here")

// propfind asks a WebDAV server about req.URL. Only 207 counts, since some servers answer any method with 200.
func (h *handler) propfind(ctx context.Context, req *schemes.Request, d depth) (*davlist.Resource, error) {
	resp, err := h.sendPropfind(ctx, req, d)
	if err != nil {
		return nil, err
	}
	return readMultistatus(req, resp)
}

// tryPropfind is propfind for a server that may be an ordinary one, and notes if it is.
func (h *handler) tryPropfind(ctx context.Context, req *schemes.Request, d depth) (*davlist.Resource, error) {
	if h.known(req).speaksDAV {
		return h.propfind(ctx, req, d)
	}
	trying, giveUp := context.WithCancel(ctx)
	defer giveUp()
	patience := time.AfterFunc(min(maxTryWait, h.stallTimeout/2), giveUp)
	defer patience.Stop()
	resp, err := h.sendPropfind(trying, req, d)
	switch {
	case err == nil:
		patience.Stop()
		return readMultistatus(req, resp)
	case web.HasStatus(err, http.StatusNotFound) && h.offersDAV(trying, req):
		h.learn(req, (*ways).noteDAV)
	case ctx.Err() == nil:
		h.learn(req, (*ways).noteMiss)
	}
	return nil, err
}

func (h *handler) sendPropfind(ctx context.Context, req *schemes.Request, d depth) (*http.Response, error) {
	req.Alive()
	resp, err := h.web.Do(ctx, aside(req, req.URL), web.Message{
		Method: "PROPFIND",
		Header: http.Header{"Depth": {string(d)}, "Content-Type": {"application/xml; charset=utf-8"}},
		Body:   []byte(davlist.Query),
		// An empty key lets net/http send it again if a kept connection proves closed.
		Amend: func(r *http.Request) { r.Header["Idempotency-Key"] = nil },
	})
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusMultiStatus {
		web.Discard(resp)
		return nil, errNoDAV
	}
	h.learn(req, (*ways).noteDAV)
	return resp, nil
}

func readMultistatus(req *schemes.Request, resp *http.Response) (*davlist.Resource, error) {
	defer web.Discard(resp)
	body, err := coding.Decode(resp.Body, resp.Header)
	if err != nil {
		return nil, fault.Cut(err)
	}
	found, err := davlist.Read(req.URL, body, req.Alive)
	if err == nil {
		noteNextPage(&found.Listing, resp.Header)
	}
	return found, err
}

// offersDAV tells a WebDAV server that lacks the URL from an ordinary one that does.
func (h *handler) offersDAV(ctx context.Context, req *schemes.Request) bool {
	resp, err := h.web.Do(ctx, aside(req, req.URL), web.Message{Method: http.MethodOptions})
	if err != nil {
		return false
	}
	web.Discard(resp)
	return resp.Header.Get("Dav") != ""
}

// aside returns a request for u with the login of req, but without the fields
// that are about its own content, range or conditions.
func aside(req *schemes.Request, u *uri.URL) *schemes.Request {
	other := *req
	other.URL = u
	other.Header = maps.Clone(req.Header)
	maps.DeleteFunc(other.Header, func(name string, _ []string) bool {
		return name == "Range" || strings.HasPrefix(name, "If-") || strings.HasPrefix(name, "Content-")
	})
	return &other
}

// examine is propfind for a name that may be a file's or a folder's. Servers
// differ on a file with a slash, so it adds one only if told to.
func (h *handler) examine(ctx context.Context, req *schemes.Request, d depth) (*davlist.Resource, error) {
	asked := aside(req, withoutSlash(req.URL))
	found, err := h.propfind(ctx, asked, d)
	if addsSlash(err, asked.URL) {
		return h.propfind(ctx, aside(req, asked.URL.Join("")), d)
	}
	return found, err
}

// Package http handles http and https URLs, over HTTP/1.1 and HTTP/2, on
// go-retryablehttp. A folder is a WebDAV collection, an index or a public
// bucket's listing. Uploads are PUT requests, and removals DELETE.
//
// It leaves redirects, stall timers and the choice of a login to the client.
package http

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/headerfield"
	"github.com/fetch/fetch/internal/base/recent"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
)

// Config configures the handler. The zero value works.
type Config struct {
	// UserAgent is sent to every server. The default is "fetch".
	UserAgent string
}

// New is the [schemes.Factory] for http and https URLs.
func (c Config) New(env *schemes.Env) (schemes.Handler, error) { return c.Wrap(nil)(env) }

// Wrap returns a factory like [Config.New], whose requests pass through the transport that wrap returns, for
// example to trace them. That transport sees each request as it is sent, with its login and the call's context:
// every retry, redirect, HEAD and PUT. wrap is called once for each handler, and may be nil. The transport's own
// errors are retried, as a lost connection is.
func (c Config) Wrap(wrap func(http.RoundTripper) http.RoundTripper) schemes.Factory {
	return func(env *schemes.Env) (schemes.Handler, error) {
		client := web.New(env, cmp.Or(c.UserAgent, "fetch"))
		if wrap != nil {
			if err := client.Wrap(wrap); err != nil {
				return nil, err
			}
		}
		return &handler{web: client, logger: env.Logger, stallTimeout: env.StallTimeout}, nil
	}
}

type handler struct {
	web          *web.Client
	logger       *slog.Logger
	stallTimeout time.Duration
	servers      recent.Map[account, capabilities]
	// awaitingRetry marks the URLs of uploads whose folders have just been made, so that each is repeated only once.
	awaitingRetry recent.Map[string, bool]
	// beingMade maps the URL of each folder that a call is making to its *pendingMkcol.
	beingMade sync.Map
}

func (*handler) Traits() schemes.Traits {
	return schemes.Traits{ChecksUploads: true, HTTPSemantics: true, OneTimeLinks: true, IndexPages: true}
}

func (h *handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	resp, err := h.get(ctx, req)
	if err == nil && isDecompressedByServer(resp.Info.Header, req) {
		resp.Body.Close()
		return h.web.Get(ctx, acceptingGzip(req), web.Message{})
	}
	return resp, err
}

var folderInfo = schemes.Info{Size: -1, Mode: fs.ModeDir}

// Stat describes a resource by HEAD. Many servers refuse that or get it wrong while GET works, as with a URL that
// is signed for GET. Stat then returns [errors.ErrUnsupported], and the client uses GET.
func (h *handler) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	var fromObjectStore bool
	resp, err := h.web.Ask(ctx, req, web.Message{Method: http.MethodHead, ReadError: detectObjectStore(&fromObjectStore)})
	if err != nil {
		mayBeFolder := fault.HasStatus(err, http.StatusForbidden, http.StatusNotFound) && !fault.IsBusy(err) && looksLikeFolder(req.URL)
		if mayBeFolder && h.isHiddenFolder(ctx, req, fromObjectStore) {
			return folderInfo, nil
		}
		if mayAffectOnlyHEAD(err) {
			req.Retry(err) // it was an attempt, though GET needs no wait
			return schemes.Info{}, errors.ErrUnsupported
		}
		return schemes.Info{}, err
	}
	if isDecompressedByServer(resp.Header, req) {
		return h.Stat(ctx, acceptingGzip(req))
	}
	if h.isFolderPage(ctx, req, resp.Header) {
		return folderInfo, nil
	}
	saysNothing := resp.ContentLength <= 0 && headerfield.Get(resp.Header, "Etag") == ""
	if resp.StatusCode != http.StatusOK || saysNothing {
		return schemes.Info{}, errors.ErrUnsupported
	}
	return web.Describe(resp), nil
}

// mayAffectOnlyHEAD reports whether a GET might succeed where a HEAD failed with err.
func mayAffectOnlyHEAD(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op != "read" {
		return false
	}
	if errors.Is(err, schemes.ErrLogin) { // asking by GET would try the password again
		return false
	}
	if errors.Is(err, fault.ErrNotModified) || fault.IsLocked(err) {
		return false
	}
	_, refused := errors.AsType[*schemes.StatusError](err)
	wasDropped := fault.IsNetwork(err) && !errors.Is(err, fault.ErrNetwork) // by the server, and not for a timeout
	return wasDropped || refused && !fault.IsBusy(err)
}

func (h *handler) CloseIdle() { h.web.CloseIdle() }

func (h *handler) Close() error {
	h.web.Close()
	return nil
}

// isDecompressedByServer reports whether Google Cloud Storage has decompressed an object that it stores as gzip.
// It sends the stored bytes only to a client that accepts gzip.
func isDecompressedByServer(header http.Header, req *schemes.Request) bool {
	stored := strings.EqualFold(headerfield.Get(header, "X-Goog-Stored-Content-Encoding"), "gzip")
	sent := strings.EqualFold(headerfield.Get(header, "Content-Encoding"), "gzip")
	return stored && !sent && headerfield.Get(req.Header, "Accept-Encoding") == ""
}

func acceptingGzip(req *schemes.Request) *schemes.Request {
	again := *req
	again.Header = http.Header{}
	maps.Copy(again.Header, req.Header)
	again.Header.Set("Accept-Encoding", "gzip")
	return &again
}

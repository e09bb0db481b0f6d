// Package ftp handles ftp, ftps (implicit TLS) and ftpes (AUTH TLS) URLs, on
// jlaffaye/ftp.
//
// A path is relative to the login folder; one that starts with %2F or a second
// slash is absolute. Without a login the user is anonymous. Logins are pooled.
// If an HTTP proxy refuses CONNECT, it is asked for plain ftp URLs by GET.
//
// It leaves retries, stall timers and the policy on addresses to the client.
package ftp

import (
	"context"
	"errors"
	"fmt"

	wirepool "github.com/fetch/fetch/internal/wire/pool"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
)

// Config configures the handler. The zero value works.
type Config struct {
	// RequireTLS makes ftp URLs use AUTH TLS, as ftpes URLs do. A server that
	// refuses is an error: nothing falls back to plain text.
	RequireTLS bool
}

// New is the [schemes.Factory] for ftp, ftps and ftpes URLs.
func (c Config) New(env *schemes.Env) (schemes.Handler, error) {
	idle := wirepool.New[*account](max(maxIdle, env.Connections), (*session).quit)
	return &handler{
		pool:    pool{env: env, requireTLS: c.RequireTLS, idle: idle},
		gateway: gateway{env: env, web: web.New(env, "fetch")},
	}, nil
}

// handler serves FTP URLs from pooled sessions, or through an HTTP proxy that refuses CONNECT.
type handler struct {
	pool    pool
	gateway gateway
}

func (h *handler) Open(ctx context.Context, req *schemes.Request) (resp *schemes.Response, err error) {
	target, err := parseTarget(req.URL)
	if err != nil {
		return nil, err
	}
	if target.folder {
		return nil, schemes.ErrIsDir
	}
	err = h.route(req, func() error {
		s, err := h.pool.begin(ctx, req, func(s *session) (err error) {
			resp, err = s.retrieve(target, req.Offset)
			return err
		})
		if err == nil {
			resp.Body = newBody(s, target, resp.Info.Size)
		}
		return err
	}, func() (err error) {
		resp, err = h.gateway.open(ctx, req, target)
		return err
	})
	return resp, err
}

func (h *handler) Stat(ctx context.Context, req *schemes.Request) (info schemes.Info, err error) {
	target, err := parseTarget(req.URL)
	if err != nil {
		return info, err
	}
	err = h.route(req, func() error {
		return h.pool.run(ctx, req, func(s *session) (err error) {
			s.control.reporter.describing = true
			info, err = s.stat(target)
			return err
		})
	}, func() (err error) {
		info, err = h.gateway.stat(ctx, req, target)
		return err
	})
	return info, err
}

func (h *handler) List(ctx context.Context, req *schemes.Request) (listing *schemes.Listing, err error) {
	target, err := parseTarget(req.URL)
	if err != nil {
		return nil, err
	}
	err = h.route(req, func() error {
		return h.pool.run(ctx, req, func(s *session) (err error) {
			listing, err = s.list(target, req.MarkLinks)
			return err
		})
	}, func() (err error) {
		listing, err = h.gateway.list(ctx, req, target)
		return err
	})
	return listing, err
}

func (h *handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	target, err := parseTarget(req.URL)
	switch {
	case err != nil:
		return err
	case target.folder:
		return schemes.ErrIsDir
	case target.ascii:
		return fmt.Errorf("%w: uploads are always binary; remove ;type=a", errors.ErrUnsupported)
	}
	u := &upload{pool: &h.pool, account: h.pool.account(&req.Request), req: req, path: target.path}
	return h.route(&req.Request, func() error {
		return u.run(ctx)
	}, func() error {
		if u.accepted {
			return &schemes.TransientError{Err: errNoTunnel} // the body may have been read
		}
		return h.gateway.upload(ctx, req, target)
	})
}

func (h *handler) CloseIdle() {
	h.pool.idle.CloseIdle()
	h.gateway.web.CloseIdle()
}

func (h *handler) Close() error {
	h.pool.idle.Close()
	h.gateway.web.Close()
	return nil
}

// Traits reports whether plain ftp URLs are encrypted. The client knows by their names that ftps and ftpes URLs
// are.
func (h *handler) Traits() schemes.Traits {
	return schemes.Traits{Encrypted: h.pool.requireTLS, ChecksUploads: true}
}

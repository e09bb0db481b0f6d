// Package ftp handles ftp, ftps (implicit TLS) and ftpes (AUTH TLS) URLs, on
// jlaffaye/ftp.
//
// A path is relative to the login folder; one that starts with %2F or a second
// slash is absolute. Without a login the user is anonymous. Logins are pooled.
//
// It leaves retries, stall timers and the policy on addresses to the client.
package ftp

import (
	"context"
	"errors"
	"io/fs"
	"mime"
	"path"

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
	return &handler{pool{env: env, requireTLS: c.RequireTLS}}, nil
}

type handler struct{ pool pool }

func (h *handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	target, err := locate(req.URL)
	if err != nil {
		return nil, err
	}
	if target.folder {
		return nil, schemes.ErrIsDir
	}
	var resp *schemes.Response
	s, err := h.pool.begin(ctx, req, func(s *session) (err error) {
		resp, err = s.retrieve(target, req.Offset)
		return err
	})
	if err != nil {
		return nil, err
	}
	resp.Body = newBody(s, target)
	return resp, nil
}

func (h *handler) Stat(ctx context.Context, req *schemes.Request) (info schemes.Info, err error) {
	target, err := locate(req.URL)
	if err != nil {
		return info, err
	}
	err = h.pool.run(ctx, req, func(s *session) (err error) {
		if !target.folder {
			if info, err = s.describe(target); err != nil || info.Size >= 0 {
				return err
			}
		}
		info = schemes.Info{Size: -1, Mode: fs.ModeDir}
		if err = s.enter(target.path); isRefusal(err) && !target.folder {
			return errors.ErrUnsupported // only RETR can say that a file is missing
		}
		return err
	})
	return info, err
}

func (h *handler) List(ctx context.Context, req *schemes.Request) (listing *schemes.Listing, err error) {
	target, err := locate(req.URL)
	if err != nil {
		return nil, err
	}
	err = h.pool.run(ctx, req, func(s *session) (err error) {
		listing, err = s.list(target)
		return err
	})
	return listing, err
}

func (h *handler) Close() error {
	h.pool.close()
	return nil
}

func mediaType(name string) string { return mime.TypeByExtension(path.Ext(name)) }

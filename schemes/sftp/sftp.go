// Package sftp handles sftp URLs, on pkg/sftp. It is not built in, so that
// programs that do not want it do not link SSH:
//
//	registry := fetch.NewRegistry()
//	err := registry.Register("sftp", sftp.Config{}.New)
//
// A path is absolute, unless it starts with /~/ for the home folder. The login
// is by the agent, by key files or by a password. The server's key must be in
// known_hosts.
package sftp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"mime"
	"path"
	"strings"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Config configures the handler. The zero value uses the user's own SSH set-up.
type Config struct {
	// Dir holds the files "config" and "known_hosts", and the default keys.
	// The default is ~/.ssh. Of the config, Host, HostName, User, Port,
	// IdentityFile and UserKnownHostsFile are read.
	Dir string

	// KeyFiles are private keys to try before any others. A key that has a
	// passphrase can be used only through the agent.
	KeyFiles []string

	// NoAgent ignores the agent that SSH_AUTH_SOCK names.
	NoAgent bool
}

// New is the [schemes.Factory] for sftp URLs.
func (c Config) New(env *schemes.Env) (schemes.Handler, error) {
	return &handler{pool{config: c, env: env}}, nil
}

type handler struct{ pool pool }

func (h *handler) Open(ctx context.Context, req *schemes.Request) (resp *schemes.Response, err error) {
	_, err = h.pool.begin(ctx, req, func(s *session, name string) error {
		stat, err := s.client.Stat(name)
		switch {
		case err != nil:
			return err
		case stat.IsDir():
			return schemes.ErrIsDir
		}
		file, err := s.client.Open(name)
		if err != nil {
			return err
		}
		resp = &schemes.Response{Info: describe(stat), Offset: req.Offset}
		resp.Body = newBody(s, file, stat, req)
		return nil
	})
	return resp, err
}

func (h *handler) Stat(ctx context.Context, req *schemes.Request) (info schemes.Info, err error) {
	err = h.pool.run(ctx, req, func(s *session, name string) error {
		stat, err := s.client.Stat(name)
		if err == nil {
			info = describe(stat)
		}
		return err
	})
	return info, err
}

func (h *handler) List(ctx context.Context, req *schemes.Request) (listing *schemes.Listing, err error) {
	err = h.pool.run(ctx, req, func(s *session, name string) error {
		if stat, err := s.client.Stat(name); err != nil {
			return err
		} else if !stat.IsDir() {
			return schemes.ErrNotDir
		}
		s.socket.meter(req.Alive)
		defer s.socket.meter(nil)
		entries, err := s.client.ReadDir(name)
		listing = &schemes.Listing{Entries: make([]schemes.Info, len(entries))}
		for i, stat := range entries {
			info := describe(stat)
			if info.URL = req.URL.Join(info.Name); stat.IsDir() {
				info.URL = info.URL.Join("")
			}
			listing.Entries[i] = info
		}
		if s.socket.overran() {
			return fmt.Errorf("%w: the listing is over the limit of 256 MiB", schemes.ErrTooLarge)
		}
		return err
	})
	return listing, err
}

func (h *handler) Close() error {
	h.pool.close()
	return nil
}

func remotePath(u *uri.URL) (string, error) {
	name := uri.Unescape(u.Path())
	if u.HasQuery() || strings.Contains(name, "\x00") {
		return "", fmt.Errorf(`%w: an sftp URL has no query and no NUL; write a "?" in a name as %%3F`, fs.ErrInvalid)
	}
	if name == "/~" || strings.HasPrefix(name, "/~/") {
		return "." + name[len("/~"):], nil
	}
	return name, nil
}

func describe(stat fs.FileInfo) schemes.Info {
	info := schemes.Info{Name: stat.Name(), Size: -1, Mode: stat.Mode()}
	if stat.ModTime().Unix() > 0 {
		info.ModTime = stat.ModTime().UTC()
	}
	if stat.Mode().IsRegular() {
		info.Size, info.Ranges, info.MediaType = stat.Size(), true, mime.TypeByExtension(path.Ext(info.Name))
	}
	return info
}

// explain tells a server's refusal from the loss of the connection.
func explain(err error) (lost bool, _ error) {
	_, status := errors.AsType[*sftp.StatusError](err)
	_, transient := errors.AsType[*schemes.TransientError](err)
	switch {
	case err == nil, errors.Is(err, schemes.ErrIsDir), errors.Is(err, schemes.ErrNotDir), errors.Is(err, schemes.ErrChanged):
		return false, err
	case errors.Is(err, fs.ErrNotExist):
		return false, &schemes.StatusError{Message: "no such file or folder", Kind: fs.ErrNotExist}
	case errors.Is(err, fs.ErrPermission):
		return false, &schemes.StatusError{Message: "permission denied", Kind: fs.ErrPermission}
	case status:
		return false, &schemes.StatusError{Message: err.Error()}
	case transient, errors.Is(err, schemes.ErrTooLarge):
		return true, err
	}
	// It must not wrap io.EOF, which would read as a clean end.
	return true, &schemes.TransientError{Err: errors.New("the connection was lost: " + err.Error())}
}

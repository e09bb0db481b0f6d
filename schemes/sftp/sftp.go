// Package sftp handles sftp URLs, on pkg/sftp. It is not built in, so that
// programs that do not want it do not link SSH:
//
//	registry := fetch.NewRegistry()
//	err := registry.Register("sftp", sftp.Config{}.New)
//
// A path is absolute, unless it starts with /~/ for the home folder. The login
// is by the agent, by key files or by a password. The server's key must be in
// known_hosts.
//
// It assumes only the public contract of package schemes.
package sftp

import (
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Config configures the handler. The zero value uses the user's own SSH set-up.
type Config struct {
	// Dir holds the files "config" and "known_hosts", and the default keys.
	// The default is ~/.ssh. Of the config, Host, HostName, User, Port,
	// IdentityFile, UserKnownHostsFile, ProxyJump and ProxyCommand are read.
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

func (h *handler) List(ctx context.Context, req *schemes.Request) (listing *schemes.Listing, err error) {
	err = h.pool.run(ctx, req, func(s *session, name string) error {
		folder, err := s.client.Stat(name)
		if err != nil && !isRefusal(err) {
			return err
		}
		if folder != nil && hasType(folder) && !folder.IsDir() {
			return schemes.ErrNotDir
		}
		s.socket.meter(req.Alive)
		defer s.socket.meter(nil)
		entries, err := s.client.ReadDir(name)
		if isRefusal(err) && folder != nil && !folder.IsDir() {
			return schemes.ErrNotDir
		}
		listing = &schemes.Listing{Entries: make([]schemes.Info, len(entries))}
		for i, stat := range entries {
			info := describe(stat)
			info.URL, info.Approximate = req.URL.Join(info.Name), claimsEmpty(stat)
			if stat.IsDir() {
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

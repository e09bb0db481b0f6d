// Package sftp handles sftp URLs, on pkg/sftp. It is not built in, so that
// programs that do not want it do not link SSH:
//
//	registry := fetch.NewRegistry()
//	err := registry.Register("sftp", sftp.Config{}.New)
//
// A path is absolute, unless it starts with /~/ for the home folder. The login
// is by the agent, by key files, by certificates or by a password. The SSH config
// is read as ssh reads it, and known_hosts must list the server's key unless
// that config says otherwise.
package sftp

import (
	"fmt"
	"io/fs"
	"strings"

	wirepool "github.com/fetch/fetch/internal/wire/pool"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Config configures the handler. The zero value uses the user's own SSH set-up.
//
// Under a policy with NoAmbientCredentials, the SSH config, the default keys and the
// agent are not used, wherever Dir is. Key, KeyFiles and known_hosts still are. The same
// holds for the handler of one tenant, which needs HostKey, and reads no file that its Config does not name:
//
//	tenant := fetch.WithHandler("sftp", sftp.Config{Key: key, HostKey: hostKey}.New)
//	r, err := client.Open(ctx, "sftp://ann@example.org/inbox/a.csv", tenant)
type Config struct {
	// Key is a private key to try before any other: the text of a file such as
	// id_ed25519, with no passphrase. The URL or fetch.WithCredential names the user.
	Key string

	// HostKey is the public key that the server must have, as in "ssh-ed25519 AAAA...", or several,
	// one on each line. Lines from ssh-keyscan will do. It replaces known_hosts, except for jump hosts.
	HostKey string

	// Dir holds the files "config" and "known_hosts", and the default keys.
	// The default is ~/.ssh. The system's ssh_config is read only if "config" includes it.
	Dir string

	// KeyFiles are private keys to try before those of the SSH config. A key that has a
	// passphrase can be used only through the agent.
	KeyFiles []string

	// NoAgent ignores the agent that SSH_AUTH_SOCK or IdentityAgent names and,
	// on Windows, the one that OpenSSH runs as a service.
	NoAgent bool
}

// New is the [schemes.Factory] for sftp URLs. It fails if Key or HostKey cannot be read.
func (c Config) New(env *schemes.Env) (schemes.Handler, error) {
	if env.NoAmbientSettings && c.HostKey == "" && c.Dir == "" {
		return nil, fmt.Errorf("%w: HostKey is empty, and a call's own handler does not read the user's known_hosts", fs.ErrInvalid)
	}
	given, err := c.givenKeys()
	if err != nil {
		return nil, err
	}
	idle := wirepool.New[account](4*env.Connections, (*connection).Close)
	pool := &pool{config: c, given: given, env: env, idle: idle, groups: map[account]*group{}, limits: map[account]limits{}}
	return &handler{pool: pool, account: fmt.Sprintf("sftp %q %q", given.fingerprint(), c.KeyFiles)}, nil
}

// usualCalls is how many calls at once hide a distant server's round trips, within the memory that fetch allows itself.
const usualCalls = 80

type handler struct {
	pool    *pool
	uploads replace.Quirks
	account string
}

func (h *handler) CloseIdle() { h.pool.idle.CloseIdle() }

func (h *handler) Close() error {
	h.pool.idle.Close()
	return nil
}

// remotePath returns the path that a URL names on the server. One under /~/ becomes relative to the home folder.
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

// Traits names the keys as the account, since a server may give each key a folder of its own.
// The many calls that it asks for share a few connections.
func (h *handler) Traits() schemes.Traits {
	return schemes.Traits{ManyConnections: true, UsualRequests: usualCalls, ChecksUploads: true, Account: h.account}
}

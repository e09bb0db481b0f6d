package sftp

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/fetch/fetch/schemes"
)

const defaultPort = 22

// endpoint is a server as a URL or a ProxyJump names it. An empty port or user
// is left to the SSH config.
type endpoint struct{ alias, port, user string }

func endpointOf(req *schemes.Request) endpoint {
	e := endpoint{alias: req.URL.Host(), user: req.Credential.User}
	if req.URL.Port() != defaultPort {
		e.port = strconv.Itoa(req.URL.Port())
	}
	return e
}

// destination is a server, after the SSH config has had its say.
type destination struct {
	alias, host, port, user string
	keyFiles, knownHosts    []string
	proxyJump, proxyCommand string
}

func (d destination) address() string { return net.JoinHostPort(d.host, d.port) }

func (c Config) destination(e endpoint) (destination, error) {
	home, _ := os.UserHomeDir()
	dir := cmp.Or(c.Dir, filepath.Join(home, ".ssh"))
	config := &settings{alias: e.alias, dir: dir, home: home}
	if err := config.read(filepath.Join(dir, "config"), 0); err != nil {
		return destination{}, fmt.Errorf("%w: the SSH config: %w", fs.ErrInvalid, err)
	}
	d := destination{
		alias: e.alias,
		host:  config.hostName(),
		port:  cmp.Or(e.port, config.value("Port"), strconv.Itoa(defaultPort)),
		user:  cmp.Or(e.user, config.value("User")),
	}
	d.proxyJump, d.proxyCommand = config.proxy()
	if me, err := user.Current(); d.user == "" && err == nil {
		d.user = me.Username
	}
	d.keyFiles = config.values("IdentityFile")
	if len(d.keyFiles) == 0 {
		d.keyFiles = []string{filepath.Join(dir, "id_ed25519"), filepath.Join(dir, "id_ecdsa"), filepath.Join(dir, "id_rsa")}
	}
	d.knownHosts = strings.Fields(config.value("UserKnownHostsFile"))
	if len(d.knownHosts) == 0 {
		d.knownHosts = []string{filepath.Join(dir, "known_hosts"), "/etc/ssh/ssh_known_hosts"}
	}
	tokens := strings.NewReplacer("%%", "%", "%d", home, "%h", d.host, "%p", d.port, "%r", d.user)
	for _, paths := range [][]string{d.keyFiles, d.knownHosts} {
		for i, path := range paths {
			if rest, ok := strings.CutPrefix(strings.Trim(path, `"`), "~/"); ok {
				path = "%d/" + rest
			}
			paths[i] = tokens.Replace(strings.Trim(path, `"`))
		}
	}
	d.keyFiles = slices.Concat(c.KeyFiles, d.keyFiles)
	return d, nil
}

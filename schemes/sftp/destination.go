package sftp

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kevinburke/ssh_config"
	"golang.org/x/text/encoding/unicode"

	"github.com/fetch/fetch/schemes"
)

const defaultPort = 22

// destination is a URL's server, after the SSH config has had its say.
type destination struct {
	host, port, user     string
	keyFiles, knownHosts []string
}

func (d destination) address() string { return net.JoinHostPort(d.host, d.port) }

func (c Config) destination(req *schemes.Request) (destination, error) {
	home, _ := os.UserHomeDir()
	dir := cmp.Or(c.Dir, filepath.Join(home, ".ssh"))
	config, err := readConfig(filepath.Join(dir, "config"))
	if err != nil {
		return destination{}, fmt.Errorf("%w: the SSH config: %w", fs.ErrInvalid, err)
	}
	alias := req.URL.Host()
	values := func(key string) []string {
		found, _ := config.GetAll(alias, key) // it fails only on an Include that it could not read
		return found
	}
	value := func(key string) string { return cmp.Or(values(key)...) }

	d := destination{
		host: strings.ReplaceAll(cmp.Or(value("HostName"), alias), "%h", alias),
		port: strconv.Itoa(req.URL.Port()),
		user: cmp.Or(req.Credential.User, value("User")),
	}
	if req.URL.Port() == defaultPort {
		d.port = cmp.Or(value("Port"), d.port)
	}
	if me, err := user.Current(); d.user == "" && err == nil {
		d.user = me.Username
	}
	d.keyFiles = values("IdentityFile")
	if len(d.keyFiles) == 0 {
		d.keyFiles = []string{filepath.Join(dir, "id_ed25519"), filepath.Join(dir, "id_ecdsa"), filepath.Join(dir, "id_rsa")}
	}
	if d.knownHosts = strings.Fields(value("UserKnownHostsFile")); len(d.knownHosts) == 0 {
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

func readConfig(path string) (*ssh_config.Config, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if content, err = unicode.UTF8BOM.NewDecoder().Bytes(content); err != nil {
		return nil, err
	}
	return ssh_config.DecodeBytes(content)
}

//go:build linux

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fetch/fetch/internal/testkit/daemon"
	"github.com/fetch/fetch/internal/testkit/testenv"
)

// lab is the servers, and the files that they serve.
type lab struct {
	dir     string
	servers []*daemon.Server
	// env names the servers for the workloads' commands.
	env []string
	// digests has the SHA-256 of each file, by its set and its name.
	digests map[fileSet]map[string][sha256.Size]byte
}

func (l *lab) start() error {
	root := filepath.Join(l.dir, "served")
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}
	l.digests = map[fileSet]map[string][sha256.Size]byte{}
	path := l.dir + ":" + filepath.Join(peersFolder(l.dir), "bin") + ":" + os.Getenv("PATH")
	l.env = []string{"PATH=" + path, "HOME=" + l.dir, "ROOT=" + root, "FAR=" + farAddress}
	for _, s := range []struct {
		name  string
		start func(daemon.Site) (*daemon.Server, error)
		site  daemon.Site
	}{
		{"HTTP", daemon.Nginx, daemon.Site{}},
		{"HTTPS", daemon.Nginx, daemon.Site{TLS: true}},
		{"FTP", daemon.Vsftpd, daemon.Site{}},
		{"SFTP", daemon.SSHD, daemon.Site{}},
		{"FAR_SFTP", daemon.SSHD, daemon.Site{}},
		{"FAR_HTTP", daemon.Nginx, daemon.Site{}},
		{"FAR_HTTPS", daemon.Nginx, daemon.Site{TLS: true}},
		{"FAR_FTP", daemon.Vsftpd, daemon.Site{Extra: "pasv_address=" + farAddress}},
		{"FAR_SLOW_HTTP", daemon.Nginx, daemon.Site{Extra: "limit_rate 8m;"}},
		{"FAR_SLOW_FTP", daemon.Vsftpd, daemon.Site{Extra: "anon_max_rate=8388608\npasv_address=" + farAddress}},
	} {
		far := strings.HasPrefix(s.name, "FAR")
		s.site.Root = root
		if far {
			s.site.Listen = "0.0.0.0" // the namespace has loopback addresses only
		}
		server, err := s.start(s.site)
		if err != nil {
			return err
		}
		l.servers = append(l.servers, server)
		url := strings.TrimSuffix(server.URL, "/")
		if far {
			url = strings.Replace(url, "127.0.0.1", farAddress, 1)
		}
		l.env = append(l.env, s.name+"="+url)
		if err := l.prepareLogin(s.name, server); err != nil {
			return err
		}
	}
	return l.startStore()
}

// prepareLogin makes the first SSH server's folder the client's, and gives the second the same key.
func (l *lab) prepareLogin(name string, server *daemon.Server) error {
	switch name {
	case "SFTP":
		l.env = append(l.env, "CA="+filepath.Join(server.Dir, "cert.pem"), fmt.Sprint("SSH_PORT=", server.Port))
		return os.Symlink(server.Dir, filepath.Join(l.dir, ".ssh"))
	case "FAR_SFTP":
		l.env = append(l.env, fmt.Sprint("FAR_SSH_PORT=", server.Port))
		return shell(server.Dir, l.env, `cp ~/.ssh/id_ed25519.pub .; sed s/127.0.0.1/$FAR/ known_hosts >> ~/.ssh/known_hosts`)
	}
	return nil
}

// startStore makes each run's folder a bucket, so that what is stored is checked as what is saved.
func (l *lab) startStore() error {
	server, err := daemon.Versitygw(daemon.Site{Root: l.dir, Listen: "0.0.0.0"})
	if err != nil {
		return err
	}
	l.servers = append(l.servers, server)
	endpoint := strings.TrimSuffix(server.URL, "/")
	l.env = append(l.env, "S3="+endpoint, "AWS_ENDPOINT_URL="+endpoint, "AWS_ACCESS_KEY_ID="+daemon.StoreAccount, "AWS_SECRET_ACCESS_KEY="+daemon.StoreKey)
	l.env = append(l.env, "FAR_S3="+strings.Replace(endpoint, "127.0.0.1", farAddress, 1), "AWS_REGION=us-east-1")
	l.env = append(l.env, testenv.NoCloudVariables...)
	return nil
}

func (l *lab) stop() {
	for _, server := range l.servers {
		server.Stop()
	}
}

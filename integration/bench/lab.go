//go:build linux

package main

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/testkit/daemon"
	"github.com/fetch/fetch/internal/testkit/testenv"
)

// lab is the servers, and the files that they serve.
type lab struct {
	dir     string
	servers []*daemon.Server
	// cold leaves out warmMemory.
	cold bool
	// env names the servers for the workloads' commands.
	env []string
	// digests has the SHA-256 of each file, by its set and its name.
	digests map[fileSet]map[string][sha256.Size]byte
}

// fileSet is a folder of random files, named 0.bin and so on.
type fileSet struct {
	count int
	size  int64
	// folders, if not 0, is how many subfolders the files are spread over.
	folders int
}

func (set fileSet) name(i int) string {
	if set.folders == 0 {
		return fmt.Sprintf("%d.bin", i)
	}
	return fmt.Sprintf("%d/%d.bin", i%set.folders, i)
}

func (set fileSet) folder() string { return fmt.Sprintf("%dx%d-%d", set.count, set.size, set.folders) }

func (l *lab) start() error {
	root := filepath.Join(l.dir, "served")
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}
	l.digests = map[fileSet]map[string][sha256.Size]byte{}
	l.env = []string{"PATH=" + l.dir + ":" + os.Getenv("PATH"), "HOME=" + l.dir}
	for _, s := range []struct {
		name  string
		start func(daemon.Site) (*daemon.Server, error)
		site  daemon.Site
	}{
		{"HTTP", daemon.Nginx, daemon.Site{}},
		{"HTTPS", daemon.Nginx, daemon.Site{TLS: true}},
		{"FTP", daemon.Vsftpd, daemon.Site{}},
		{"SFTP", daemon.SSHD, daemon.Site{}},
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
		if s.name == "SFTP" {
			l.env = append(l.env, "CA="+filepath.Join(server.Dir, "cert.pem"), "ROOT="+root, fmt.Sprint("SSH_PORT=", server.Port))
			if err := os.Symlink(server.Dir, filepath.Join(l.dir, ".ssh")); err != nil {
				return err
			}
		}
	}
	return l.startStore()
}

// startStore makes each run's folder a bucket, so that what is stored is checked as what is saved.
func (l *lab) startStore() error {
	server, err := daemon.Versitygw(daemon.Site{Root: l.dir})
	if err != nil {
		return err
	}
	l.servers = append(l.servers, server)
	endpoint := strings.TrimSuffix(server.URL, "/")
	l.env = append(l.env, "S3="+endpoint, "AWS_ENDPOINT_URL="+endpoint, "AWS_ACCESS_KEY_ID="+daemon.StoreAccount, "AWS_SECRET_ACCESS_KEY="+daemon.StoreKey)
	l.env = append(l.env, testenv.NoCloudVariables...)
	return nil
}

func (l *lab) stop() {
	for _, server := range l.servers {
		server.Stop()
	}
}

// provide makes a set's files, unless they exist.
func (l *lab) provide(set fileSet) error {
	if l.digests[set] != nil {
		return nil
	}
	l.digests[set] = map[string][sha256.Size]byte{}
	folder, random := filepath.Join(l.dir, "served", set.folder()), rand.NewChaCha8([32]byte{})
	for i := range set.count {
		name, hash := set.name(i), sha256.New()
		if err := os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755); err != nil {
			return err
		}
		file, err := os.Create(filepath.Join(folder, name))
		if err != nil {
			return err
		}
		_, err = io.CopyN(io.MultiWriter(file, hash), random, set.size)
		if err := cmp.Or(err, file.Close(), os.Chtimes(file.Name(), longAgo, longAgo)); err != nil {
			return err
		}
		l.digests[set][name] = [sha256.Size]byte(hash.Sum(nil))
	}
	return nil
}

// writeLists writes a set's URLs as a plain list, and as a curl config.
func (l *lab) writeLists(set fileSet, folderURL string) error {
	for name, format := range map[string]string{"list": "%s/%s\n", "list.curl": "url = %s/%s\n"} {
		file, err := os.Create(filepath.Join(l.dir, name))
		if err != nil {
			return err
		}
		lines := bufio.NewWriter(file)
		for i := range set.count {
			fmt.Fprintf(lines, format, folderURL, set.name(i))
		}
		if err := cmp.Or(lines.Flush(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// check compares a folder with the set that it should hold.
func (l *lab) check(dir string, set fileSet) error {
	entries, err := os.ReadDir(dir)
	entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return e.Name() == ".sgwtmp" }) // versitygw's own
	if want := cmp.Or(set.folders, set.count); err != nil || len(entries) != want {
		return cmp.Or(err, fmt.Errorf("it left %d entries, not %d", len(entries), want))
	}
	for name, want := range l.digests[set] {
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		hash := sha256.New()
		_, err = io.Copy(hash, file)
		file.Close()
		if err != nil || [sha256.Size]byte(hash.Sum(nil)) != want {
			return cmp.Or(err, fmt.Errorf("%s has the wrong bytes", name))
		}
	}
	return nil
}

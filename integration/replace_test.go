//go:build unix

package integration

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/daemon"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes/sftp"
)

// uploadSite serves a folder, and says what its server cannot do.
type uploadSite struct {
	serve            func(t *testing.T, dir string) (*fetch.Client, string)
	noOwner, noChmod bool
	// unseen are the symlinks that the server does not show when it is asked by name.
	unseen []string
}

func sshClient(t *testing.T, dir string) *fetch.Client {
	registry := fetch.NewRegistry()
	must(t, registry.Register("sftp", sftp.Config{Dir: dir, NoAgent: true}.New))
	return newClient(t, fetch.Config{Registry: registry})
}

func realFTPSite(start starter) func(*testing.T, string) (*fetch.Client, string) {
	return func(t *testing.T, dir string) (*fetch.Client, string) {
		must(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, _ error) error { return os.Chmod(name, 0o777) }))
		return newClient(t, fetch.Config{}), daemon.ForTest(t, start, daemon.Site{Root: dir}).URL
	}
}

// reportingModes is an FTP server that shows modes and symlinks by one verb alone.
func reportingModes(by string) func(*testing.T, string) (*fetch.Client, string) {
	line := func(local string) string {
		info, err := os.Lstat(local)
		if err != nil {
			return ""
		}
		target, _ := os.Readlink(local)
		switch {
		case by == "MLST" && target != "":
			return fmt.Sprintf(" type=OS.unix=slink:%s; /%s\r\n", target, info.Name())
		case by == "MLST":
			return fmt.Sprintf(" type=file;UNIX.mode=0%o; /%s\r\n", info.Mode().Perm(), info.Name())
		case target != "":
			return fmt.Sprintf("lrwxrwxrwx 1 a a %d Jan 01  2020 %s -> %s\r\n", len(target), info.Name(), target)
		}
		return fmt.Sprintf("%v 1 a a 1 Jan 01  2020 %s\r\n", info.Mode(), info.Name())
	}
	script := func(s *ftptest.Session, verb, argument string) bool {
		switch {
		case verb == "SITE":
			words := strings.SplitN(argument, " ", 3)
			mode, _ := strconv.ParseUint(words[1], 8, 32)
			return os.Chmod(s.Path(words[2]), fs.FileMode(mode)) == nil && s.Reply("200 OK.")
		case verb != by:
			return false
		case verb == "LIST":
			var listing string
			entries, _ := os.ReadDir(s.Path("."))
			for _, entry := range entries {
				listing += line(s.Path(entry.Name()))
			}
			s.Send([]byte(listing))
			return s.Reply("226 OK.")
		}
		return s.Reply("250-Here\r\n%s250 End", line(s.Path(argument)))
	}
	return func(t *testing.T, dir string) (*fetch.Client, string) {
		return newClient(t, fetch.Config{}), startFTP(t, nil, ftptest.Config{Root: dir, MLSD: by == "MLST", Script: script}).URL
	}
}

var uploadSites = map[string]uploadSite{
	"file": {serve: func(t *testing.T, dir string) (*fetch.Client, string) {
		return newClient(t, fetch.Config{}), "file://" + dir + "/"
	}},
	"sftp": {serve: func(t *testing.T, dir string) (*fetch.Client, string) {
		server := sftptest.Start(t, dir)
		return sshClient(t, server.Dir), "sftp://ann:secret@" + server.Addr + dir + "/"
	}},
	"OpenSSH": {serve: func(t *testing.T, dir string) (*fetch.Client, string) {
		server := daemon.ForTest(t, daemon.SSHD, daemon.Site{Root: dir})
		return sshClient(t, server.Dir), server.URL
	}},
	"ftp by STAT": {serve: reportingModes("STAT"), noOwner: true},
	"ftp by MLST": {serve: reportingModes("MLST"), noOwner: true},
	"ftp by LIST": {serve: reportingModes("LIST"), noOwner: true, unseen: []string{"dangling", "loop", "folder"}},
	"vsftpd":      {serve: realFTPSite(daemon.Vsftpd), noOwner: true, noChmod: true, unseen: []string{"loop"}},
	"pure-ftpd":   {serve: realFTPSite(daemon.PureFTPd), noOwner: true},
	"proftpd":     {serve: realFTPSite(daemon.ProFTPD), noOwner: true, unseen: []string{"dangling", "loop"}},
}

// watchingReader calls look before each read.
type watchingReader struct {
	io.Reader
	look func()
}

func (r watchingReader) Read(p []byte) (int, error) {
	r.look()
	return r.Reader.Read(p)
}

func TestUploadKeepsModeAndOwner(t *testing.T) {
	for name, site := range uploadSites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testfile.Tree{"sub/my file": "old"}.Write(t, t.TempDir())
			client, url := site.serve(t, dir)
			local := filepath.Join(dir, "sub/my file")
			for _, mode := range []fs.FileMode{0o600, 0o640, 0o755, 0o444} {
				if !site.noOwner {
					_ = os.Chown(local, 33, 34) // only root can
				}
				must(t, os.Chmod(local, mode))
				before, _ := os.Stat(local)
				_, err := client.Upload(t.Context(), url+"sub/my%20file", watchingReader{strings.NewReader(mode.String()), func() {
					temporaries, _ := filepath.Glob(filepath.Join(dir, "sub/*fetch-*"))
					for _, temporary := range temporaries {
						if info, err := os.Stat(temporary); err == nil && info.Mode()&^mode&0o044 != 0 && !site.noChmod {
							t.Errorf("the successor of %v is %v", mode, info.Mode())
						}
					}
				}})
				must(t, err)
				testfile.Tree{"sub/my file": mode.String()}.Check(t, dir)
				after, _ := os.Stat(local)
				was, is := before.Sys().(*syscall.Stat_t), after.Sys().(*syscall.Stat_t)
				if !site.noChmod && after.Mode() != mode || !site.noOwner && (was.Uid != is.Uid || was.Gid != is.Gid) {
					t.Errorf("%v of %d:%d became %v of %d:%d", mode, was.Uid, was.Gid, after.Mode(), is.Uid, is.Gid)
				}
			}
		})
	}
}

func TestUploadWritesThroughSymlinks(t *testing.T) {
	links := map[string]string{"link": "sub/Real", "a [1]": "link", "sub/up": "../link", "dangling": "sub/new", "loop": "loop", "folder": "sub"}
	for name, site := range uploadSites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testfile.Tree{"sub/Real": "old"}.Write(t, t.TempDir())
			client, url := site.serve(t, dir)
			for link, target := range links {
				must(t, os.Symlink(target, filepath.Join(dir, link)))
			}
			for link, want := range map[string]string{"link": "sub/Real", "a [1]": "sub/Real", "sub/up": "sub/Real", "dangling": "sub/new", "loop": "", "folder": ""} {
				if slices.Contains(site.unseen, link) {
					continue
				}
				_, err := client.Upload(t.Context(), url+link, strings.NewReader(link))
				got, _ := os.ReadFile(filepath.Join(dir, want))
				target, _ := os.Readlink(filepath.Join(dir, link))
				if target != links[link] || (err != nil) != (want == "") || err == nil && string(got) != link {
					t.Errorf("%s: got %v; it leads to %q, which holds %q", link, err, target, got)
				}
			}
		})
	}
}

func TestUploadMakesNoFolderNamedTilde(t *testing.T) {
	for name, site := range uploadSites {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := testfile.Tree{"kept/~/a": "old"}.Write(t, t.TempDir())
			client, url := site.serve(t, dir)
			for _, target := range []string{"new/~/a", "kept/~/~/a", "~/sub/a", "%7E/a"} {
				_, err := client.Upload(t.Context(), url+target, strings.NewReader("new"))
				_, statErr := os.Stat(filepath.Join(dir, path.Dir(strings.Replace(target, "%7E", "~", 1))))
				mayUnderstand := site.noOwner && !strings.Contains(target, "/~")
				if statErr == nil || !errors.Is(err, fs.ErrInvalid) && (err != nil || !mayUnderstand) {
					t.Errorf("%s: got %v", target, err)
				}
			}
			_, err := client.Upload(t.Context(), url+"kept/~/sub/b", strings.NewReader("new"))
			must(t, err)
		})
	}
}

func TestFTPServerThatUnderstandsTilde(t *testing.T) {
	server := startFTP(t, testfile.Tree{}, ftptest.Config{Script: func(s *ftptest.Session, verb, argument string) bool {
		rest, ok := strings.CutPrefix(argument, "~")
		return ok && s.Handle(verb, "/"+rest)
	}})
	_, err := newClient(t, fetch.Config{}).Upload(t.Context(), server.URL+"~/sub/a", strings.NewReader("a"))
	must(t, err)
	testfile.Tree{"sub/a": "a"}.Check(t, server.Root)
}

func TestPrivateFileWhereFTPAllowsLess(t *testing.T) {
	private := func(s *ftptest.Session, verb, argument string) bool {
		return verb == "STAT" && argument == "a" && s.Reply("213-Here\r\n-rw------- 1 a a 3 Jan 01  2020 a\r\n213 End")
	}
	for name, script := range map[string]script{
		"no SITE CHMOD": answers(nil),
		"a SITE CHMOD that does nothing": func(s *ftptest.Session, verb, argument string) bool {
			return verb == "SITE" && s.Reply("200 OK.") || verb == "STAT" && s.Reply("213-Here\r\n-rw-r--r-- 1 a a 0 Jan 01  2020 %s\r\n213 End", argument)
		},
		"no overwriting, and no folders": func(s *ftptest.Session, verb, argument string) bool {
			_, err := os.Stat(s.Path(argument))
			return verb == "SITE" && s.Reply("200 OK.") || verb == "STOR" && err == nil && s.Reply("550 It exists.") || verb == "MKD" && s.Reply("550 No.")
		},
	} {
		server := startFTP(t, testfile.Tree{"a": "old"}, ftptest.Config{Script: both(private, script)})
		_, err := newClient(t, fetch.Config{}).Upload(t.Context(), server.URL+"a", strings.NewReader("new"))
		if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "is private") {
			t.Errorf("%s: got %v", name, err)
		}
		testfile.Tree{"a": "old"}.Check(t, server.Root)
	}
}

func TestOpenSSHAsJumpHost(t *testing.T) {
	t.Parallel()
	server := daemon.ForTest(t, daemon.SSHD, daemon.Site{Root: testfile.Tree{"a": string(big)}.Write(t, t.TempDir())})
	config := fmt.Sprintf("Host box\n ProxyJump gate,gate\nHost *\n HostName 127.0.0.1\n Port %d\n", server.Port)
	must(t, os.WriteFile(filepath.Join(server.Dir, "config"), []byte(config), 0o600))
	url := strings.Replace(server.URL, fmt.Sprint("127.0.0.1:", server.Port), "box", 1)
	wantDownload(t, sshClient(t, server.Dir), url+"a", t.TempDir(), big)
}

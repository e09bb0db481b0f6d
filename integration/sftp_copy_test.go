//go:build linux

package integration

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/daemon"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes/sftp"
)

// meteredConn counts the bytes in both directions.
type meteredConn struct {
	net.Conn
	total *atomic.Int64
}

func (c meteredConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.total.Add(int64(n))
	return n, err
}

func (c meteredConn) Write(p []byte) (int, error) {
	c.total.Add(int64(len(p)))
	return c.Conn.Write(p)
}

func TestOpenSSHCopiesByItself(t *testing.T) {
	t.Parallel()
	needRclone(t)
	top, registry := realFolders["openssh"](t), fetch.NewRegistry()
	must(t, registry.Register("sftp", sftp.Config{Dir: top.sshDir, NoAgent: true}.New))
	var onWire atomic.Int64
	client := newClient(t, fetch.Config{Registry: registry, CacheDir: t.TempDir(), Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return meteredConn{conn, &onWire}, err
	}})
	files := testfile.Tree{"large": string(testfile.Random(1, 33<<20+1)), "d/a b#é": string(testfile.Random(2, 1<<20))}
	top.rclone(t, "copy", files.Write(t, t.TempDir()), top.remote+"/from")
	top.rclone(t, "copy", testfile.Tree{"large": "old"}.Write(t, t.TempDir()), top.remote+"/to")
	syncOnServer(t, client, top.url+"/from", top.url+"/to", fetch.Saved, 2)
	syncOnServer(t, client, top.url+"/from", top.url+"/to", fetch.Unchanged, 2)
	top.rclone(t, "check", "--download", top.remote+"/from", top.remote+"/to")
	list := func(folder string) string {
		return string(top.rclone(t, "lsf", "-R", "--files-only", "--format=pst", top.remote+folder))
	}
	if from, to := list("/from"), list("/to"); from != to {
		t.Errorf("the peer lists\n%s\nas\n%s", from, to)
	}
	if t.Logf("%d bytes on the wire", onWire.Load()); onWire.Load() > 100<<10 {
		t.Error("that is too many")
	}
}

func TestACopyIsStreamedOnlyWhereOpenSSHRefusesIt(t *testing.T) {
	t.Parallel()
	for setting, streamed := range map[string]int{"ForceCommand internal-sftp -P copy-data": len(big), "MaxSessions 1": 0} {
		t.Run(setting, func(t *testing.T) {
			root := testfile.Tree{"a": string(big), "b": "old"}.Write(t, t.TempDir())
			server := daemon.ForTest(t, daemon.SSHD, daemon.Site{Root: root, Extra: setting})
			if result, err := sshClient(t, server.Dir).Copy(t.Context(), server.URL+"a", server.URL+"b"); err != nil || result.Bytes != int64(streamed) {
				t.Errorf("got %+v", result)
			}
			testfile.Tree{"a": string(big), "b": string(big)}.Check(t, root)
		})
	}
}

func TestACopyByOpenSSHLosesNothing(t *testing.T) {
	t.Parallel()
	content := string(testfile.Random(1, 17<<20))
	for name, test := range map[string]struct {
		// rival is written once the server has copied a piece. With none, the call is cancelled then.
		rival, want testfile.Tree
		choice      fetch.IfExists
		err         error
	}{
		"cancelled":           {nil, testfile.Tree{"a": content}, fetch.Overwrite, context.Canceled},
		"a rewritten source":  {testfile.Tree{"a": "x" + content[1:]}, testfile.Tree{"a": "x" + content[1:], "b": "x" + content[1:]}, fetch.Overwrite, nil},
		"a shortened source":  {testfile.Tree{"a": "short"}, testfile.Tree{"a": "short", "b": "short"}, fetch.Overwrite, nil},
		"a rival at the name": {testfile.Tree{"b": "its"}, testfile.Tree{"a": content, "b": "its"}, fetch.Fail, os.ErrExist},
	} {
		t.Run(name, func(t *testing.T) {
			root := testfile.Tree{"a": content}.Write(t, t.TempDir())
			server := daemon.ForTest(t, daemon.SSHD, daemon.Site{Root: root})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var hasActed atomic.Bool
			interfere := fetch.WithProgress(func(p fetch.Progress) {
				if p.Done == 0 || hasActed.Swap(true) {
					return
				}
				for name, text := range test.rival {
					_ = os.WriteFile(filepath.Join(root, name), []byte(text), 0o644) // the result shows a failure
				}
				if test.rival == nil {
					cancel()
				}
			})
			if _, err := sshClient(t, server.Dir).Copy(ctx, server.URL+"a", server.URL+"b", interfere, fetch.WithIfExists(test.choice)); !errors.Is(err, test.err) {
				t.Errorf("got %v", err)
			}
			test.want.Check(t, root)
		})
	}
}

func TestAMoveThatOpenSSHCannotRenameIsCopiedByIt(t *testing.T) {
	t.Parallel()
	content := string(testfile.Random(1, 17<<20))
	for name, isRewritten := range map[string]bool{"a settled source": false, "a source that is rewritten within its second": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := testfile.Tree{"a": content}.Write(t, t.TempDir())
			server, source := daemon.ForTest(t, daemon.SSHD, daemon.Site{Root: root}), filepath.Join(root, "a")
			otherDisk, err := os.MkdirTemp("/dev/shm", "") //nolint:usetesting // it must be on another file system
			defer os.RemoveAll(otherDisk)
			if err != nil || os.Link(source, filepath.Join(otherDisk, "link")) == nil {
				t.Skip("there is no second file system")
			}
			now, want := time.Now(), testfile.Tree{}
			if isRewritten {
				want["a"] = "x" + content[1:]
				must(t, os.Chtimes(source, now, now))
			}
			rewrite := sync.OnceFunc(func() {
				_ = errors.Join(os.WriteFile(source, []byte(want["a"]), 0o644), os.Chtimes(source, now, now)) // the result shows a failure
				time.Sleep(2 * time.Second)                                                                   // so that the time looks old by the end of the copy
			})
			meanwhile := fetch.WithProgress(func(p fetch.Progress) {
				if wasSeenLate := p.Done == 0 && time.Since(now.Truncate(time.Second)) >= 2*time.Second; wasSeenLate {
					now = time.Now() // on a busy machine the first time was old already, so no real write could keep it
				}
				if isRewritten && p.Done > 0 {
					rewrite()
				}
			})
			target := strings.TrimSuffix(server.URL, root+"/") + otherDisk + "/b"
			for result := range sshClient(t, server.Dir).Move(t.Context(), []string{server.URL + "a"}, target, meanwhile) {
				if isCopied := result.Bytes == 0 && result.Err == nil; !isCopied && !isRewritten {
					t.Errorf("got %+v", result)
				}
			}
			if !isRewritten {
				want.Check(t, root)
				testfile.Tree{"b": content}.Check(t, otherDisk)
			} else if testfile.Read(t, root)["a"] != want["a"] && testfile.Read(t, otherDisk)["b"] != want["a"] {
				t.Error("neither file has the new bytes")
			}
		})
	}
}

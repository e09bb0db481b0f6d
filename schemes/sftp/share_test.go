package sftp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/memnet"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// site is a server on a network with a clock of its own, and a client that never retries unless its config says so.
type site struct {
	*fetch.Client
	url, home string
	// files are those in the folder "in".
	files  testfile.Tree
	logins atomic.Int32
	// maxLogins, if not 0, is how many logins succeed.
	maxLogins int32
}

func withSite(t *testing.T, g sftptest.Gateway, config fetch.Config, test func(*testing.T, *site)) {
	memnet.Test(t, func(t *testing.T, network *memnet.Network) {
		s := &site{home: t.TempDir(), files: testfile.Tree{}}
		for i := range 60 {
			s.files[fmt.Sprintf("%d/%d", i%4, i)] = string(testfile.Random(byte(i), 100+i*i*20))
		}
		s.files.Write(t, filepath.Join(s.home, "in"))
		g.Network, config.Dial, config.Attempts = network, network.Dial, max(config.Attempts, 1)
		g.Configure = func(c *ssh.ServerConfig) {
			check := c.PasswordCallback
			c.PasswordCallback = func(conn ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
				if n := s.logins.Add(1); s.maxLogins > 0 && n > s.maxLogins {
					return nil, errors.New("too many")
				}
				return check(conn, password)
			}
		}
		s.Client, s.url = connectWith(t, g, s.home, config)
		test(t, s)
	})
}

func checkResults(t *testing.T, results iter.Seq[fetch.Result]) {
	t.Helper()
	for result := range results {
		if result.Err != nil {
			t.Error(result.Err)
		}
	}
}

// copyTrees pulls the files, pushes them, and copies them from the server to itself.
func (s *site) copyTrees(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	checkResults(t, s.Sync(t.Context(), s.url+"in/", dir))
	checkResults(t, s.Sync(t.Context(), dir, s.url+"pushed/"))
	checkResults(t, s.Sync(t.Context(), s.url+"in/", s.url+"copied/"))
	for _, folder := range []string{dir, filepath.Join(s.home, "pushed"), filepath.Join(s.home, "copied")} {
		s.files.Check(t, folder)
	}
}

// readEach reads all the files at once.
func (s *site) readEach(t *testing.T) {
	var reading sync.WaitGroup
	for name, want := range s.files {
		reading.Go(func() {
			if got, err := readAll(t, s.Client, s.url+"in/"+name); err != nil || string(got) != want {
				t.Errorf("%s: got %d bytes, %v", name, len(got), err)
			}
		})
	}
	reading.Wait()
}

func (s *site) checkLogins(t *testing.T, least, most int32) {
	t.Helper()
	if n := s.logins.Load(); n < least || n > most {
		t.Errorf("logged in %d times, want %d to %d", n, least, most)
	}
}

func TestTreesShareOneLogin(t *testing.T) {
	for _, connections := range []int{0, 1} {
		withSite(t, sftptest.Gateway{}, fetch.Config{Connections: connections}, func(t *testing.T, s *site) {
			s.copyTrees(t)
			s.checkLogins(t, 1, 1)
		})
	}
}

func TestSlowServerGetsMoreConnections(t *testing.T) {
	slow := sftptest.Gateway{Request: func(byte) int {
		time.Sleep(20 * time.Millisecond)
		return sftptest.Pass
	}}
	for connections, want := range map[int][2]int32{0: {2, 8}, 1: {1, 1}} {
		withSite(t, slow, fetch.Config{Connections: connections}, func(t *testing.T, s *site) {
			s.copyTrees(t)
			s.checkLogins(t, want[0], want[1])
		})
	}
}

func TestLimitOnHandlesFailsNoFile(t *testing.T) {
	for name, g := range map[string]sftptest.Gateway{
		"one":        {MaxHandles: 1, TooMany: sftptest.Failure},
		"ten":        {MaxHandles: 10, TooMany: sftptest.Failure},
		"denied":     {MaxHandles: 3, TooMany: sftptest.Denied, Plain: true},
		"no types":   {MaxHandles: 1, TooMany: sftptest.Failure, Plain: true, Untyped: true},
		"by hang-up": {MaxHandles: 1, TooMany: sftptest.Hangup, Plain: true},
	} {
		t.Run(name, func(t *testing.T) {
			withSite(t, g, fetch.Config{}, func(t *testing.T, s *site) {
				s.copyTrees(t)
				s.checkLogins(t, 1, 12)
			})
		})
	}
}

func TestLimitOnLoginsFailsNoFile(t *testing.T) {
	withSite(t, sftptest.Gateway{MaxHandles: 1, TooMany: sftptest.Failure}, fetch.Config{}, func(t *testing.T, s *site) {
		s.maxLogins = 2
		s.readEach(t)
	})
}

func TestWrongPasswordIsSentOnceForCallsThatWaitTogether(t *testing.T) {
	memnet.Test(t, func(t *testing.T, network *memnet.Network) {
		var tries atomic.Int32
		client, url := connectWith(t, sftptest.Gateway{Network: network, Configure: func(c *ssh.ServerConfig) {
			c.PasswordCallback = func(ssh.ConnMetadata, []byte) (*ssh.Permissions, error) {
				tries.Add(1)
				time.Sleep(time.Second)
				return nil, errors.New("wrong")
			}
		}}, t.TempDir(), fetch.Config{Dial: network.Dial})
		var calls sync.WaitGroup
		for range 20 {
			calls.Go(func() {
				if _, err := client.Stat(t.Context(), url); !errors.Is(err, fs.ErrPermission) {
					t.Errorf("got %v", err)
				}
			})
		}
		if calls.Wait(); tries.Load() != 1 {
			t.Errorf("the password was sent %d times", tries.Load())
		}
	})
}

func TestAnotherLoginSharesNothing(t *testing.T) {
	withSite(t, sftptest.Gateway{}, fetch.Config{}, func(t *testing.T, s *site) {
		r, err := s.Open(t.Context(), s.url+"in/0/0")
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		if _, err := s.Stat(t.Context(), strings.Replace(s.url, "secret", "wrong", 1)); !errors.Is(err, fs.ErrPermission) {
			t.Errorf("got %v", err)
		}
	})
}

func TestUnreadFilesHoldUpNoOthers(t *testing.T) {
	for _, handles := range []int{0, 1} {
		withSite(t, sftptest.Gateway{MaxHandles: handles, TooMany: sftptest.Failure}, fetch.Config{}, func(t *testing.T, s *site) {
			for range 12 {
				r, err := s.Open(t.Context(), s.url+"in/3/59")
				if err != nil {
					t.Fatal(err)
				}
				defer r.Close()
				_, _ = r.Read(make([]byte, 1))
			}
			s.readEach(t)
		})
	}
}

func TestCancelledCallsLeaveTheOthersAloneAndNoFileOpen(t *testing.T) {
	var handles atomic.Int32
	var cancel atomic.Pointer[context.CancelFunc]
	g := sftptest.Gateway{Inspect: func(p sftptest.Packet) int {
		handles.Add(map[byte]int32{sftptest.Open: 1, sftptest.Close: -1}[p.Kind])
		if cancelsNow := p.Kind == sftptest.Write || p.Kind == sftptest.Open && p.Name == "./in/0/0"; cancelsNow {
			(*cancel.Load())()
			time.Sleep(time.Millisecond)
		}
		return sftptest.Pass
	}}
	withSite(t, g, fetch.Config{}, func(t *testing.T, s *site) {
		other, err := s.Open(t.Context(), s.url+"in/3/59")
		if err != nil {
			t.Fatal(err)
		}
		for _, call := range []func(context.Context) error{
			func(ctx context.Context) error { _, err := s.Open(ctx, s.url+"in/0/0"); return err },
			func(ctx context.Context) error {
				_, err := s.Upload(ctx, s.url+"in/new", bytes.NewReader(make([]byte, 1<<18)))
				return err
			},
		} {
			ctx, stop := context.WithCancel(t.Context())
			cancel.Store(&stop)
			if err := call(ctx); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		}
		if got, err := io.ReadAll(other); err != nil || string(got) != s.files["3/59"] {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
		other.Close()
		s.files.Check(t, filepath.Join(s.home, "in"))
		s.checkLogins(t, 1, 1)
		if handles.Load() != 0 {
			t.Errorf("%d files are open", handles.Load())
		}
	})
}

func TestOnlyTheFileThatHangsStalls(t *testing.T) {
	var testEnded <-chan struct{}
	g := sftptest.Gateway{Inspect: func(p sftptest.Packet) int {
		if p.Name == "./hangs" {
			<-testEnded
		}
		return sftptest.Pass
	}}
	withSite(t, g, fetch.Config{}, func(t *testing.T, s *site) {
		testEnded = t.Context().Done()
		var calls sync.WaitGroup
		calls.Go(func() {
			if _, err := readAll(t, s.Client, s.url+"hangs"); !strings.Contains(fmt.Sprint(err), "stalled") {
				t.Errorf("got %v", err)
			}
		})
		synctest.Wait()
		s.readEach(t)
		calls.Wait()
	})
}

func TestCutConnectionIsRetriedForAll(t *testing.T) {
	var reads, writes atomic.Int32
	g := sftptest.Gateway{Request: func(kind byte) int {
		if kind == sftptest.Read && reads.Add(1) == 20 || kind == sftptest.Write && writes.Add(1) == 20 {
			return sftptest.Hangup
		}
		return sftptest.Pass
	}}
	withSite(t, g, fetch.Config{Attempts: 2}, func(t *testing.T, s *site) { s.copyTrees(t) })
}

func TestUploadsThatAreCutAsTheyOpenStartAgain(t *testing.T) {
	var opens atomic.Int32
	g := sftptest.Gateway{Request: func(kind byte) int {
		if kind == sftptest.Open && opens.Add(1) == 10 {
			return sftptest.Hangup
		}
		return sftptest.Pass
	}}
	withSite(t, g, fetch.Config{Attempts: 2, CacheDir: t.TempDir()}, func(t *testing.T, s *site) {
		checkResults(t, s.Sync(t.Context(), filepath.Join(s.home, "in"), s.url+"pushed/"))
		s.files.Check(t, filepath.Join(s.home, "pushed"))
	})
}

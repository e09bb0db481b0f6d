package sftp_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes/sftp"
)

var longAgo = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// writeFile stores the file "a", always with the same time.
func writeFile(t *testing.T, home string, content []byte) {
	t.Helper()
	path := filepath.Join(home, "a")
	if err := errors.Join(os.WriteFile(path, content, 0o644), os.Chtimes(path, longAgo, longAgo)); err != nil {
		t.Fatal(err)
	}
}

// connect returns a client that retries at once, and the home folder's URL.
func connect(t *testing.T, g sftptest.Gateway, home string) (*fetch.Client, string) {
	return connectWith(t, g, home, fetch.Config{Attempts: 2})
}

func connectWith(t *testing.T, g sftptest.Gateway, home string, config fetch.Config) (*fetch.Client, string) {
	server, registry := g.Start(t, home), fetch.NewRegistry()
	if err := registry.Register("sftp", sftp.Config{Dir: server.Dir, NoAgent: true}.New); err != nil {
		t.Fatal(err)
	}
	config.Registry, config.Proxy, config.RetryWait = registry, "direct", time.Millisecond
	client, _ := fetch.New(config)
	t.Cleanup(func() { client.Close() })
	return client, "sftp://ann:secret@" + server.Addr + "/~/"
}

func readAll(t *testing.T, client *fetch.Client, url string, options ...fetch.Option) ([]byte, error) {
	r, err := client.Open(t.Context(), url, options...)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

func answering(action int, kinds ...byte) func(byte) int {
	return func(kind byte) int {
		if slices.Contains(kinds, kind) {
			return action
		}
		return sftptest.Pass
	}
}

func always(size int64) func(int64) int64 { return func(int64) int64 { return size } }

func TestGatewaysGiveTheRightBytesOrAnError(t *testing.T) {
	for name, c := range map[string]struct {
		sftptest.Gateway
		fails bool
	}{
		"size 0":             {Gateway: sftptest.Gateway{Size: always(0)}},
		"no size":            {Gateway: sftptest.Gateway{Size: always(-1), MaxRead: 16000}},
		"a byte too few":     {sftptest.Gateway{Size: func(n int64) int64 { return n - 1 }}, true},
		"half the size":      {sftptest.Gateway{Size: func(n int64) int64 { return n / 2 }}, true},
		"a byte too many":    {sftptest.Gateway{Size: func(n int64) int64 { return n + 1 }}, true},
		"no FSTAT":           {Gateway: sftptest.Gateway{Request: answering(sftptest.Unsupported, sftptest.Fstat)}},
		"no STAT":            {Gateway: sftptest.Gateway{Request: answering(sftptest.Unsupported, sftptest.Stat)}},
		"neither":            {Gateway: sftptest.Gateway{Request: answering(sftptest.Unsupported, sftptest.Stat, sftptest.Fstat)}},
		"a hang-up at FSTAT": {Gateway: sftptest.Gateway{Size: always(0), Request: answering(sftptest.Hangup, sftptest.Fstat)}},
		"short reads":        {Gateway: sftptest.Gateway{MaxRead: 16000}},
		"no type bits":       {Gateway: sftptest.Gateway{Untyped: true}},
	} {
		t.Run(name, func(t *testing.T) {
			for _, size := range []int{1000, 256 << 10, testenv.Scale(1<<20+1, 3<<20)} {
				home, dir, content := t.TempDir(), t.TempDir(), testfile.Random(1, size)
				writeFile(t, home, content)
				client, url := connect(t, c.Gateway, home)
				_, err := client.Download(t.Context(), url+"a", dir+"/", fetch.WithSegments(3))
				if got, saved := testfile.Read(t, dir)["a"]; (err != nil) != c.fails || saved == c.fails || saved && got != string(content) {
					t.Errorf("saved %d of %d bytes, %v", len(got), size, err)
				}
				got, err := readAll(t, client, url+"a", fetch.WithRange(100, int64(size)))
				if (err != nil) != c.fails || err == nil && !bytes.Equal(got, content[100:]) {
					t.Errorf("read %d of %d bytes, %v", len(got), size-100, err)
				}
			}
		})
	}
}

func TestFileThatIsHandedOutOnce(t *testing.T) {
	for _, size := range []func(int64) int64{nil, always(0)} {
		home, dir, content := t.TempDir(), t.TempDir(), testfile.Random(1, 3<<20)
		writeFile(t, home, content)
		var opened atomic.Bool
		client, url := connect(t, sftptest.Gateway{Plain: true, Size: size, Request: func(kind byte) int {
			const noSuchFile = 2
			if kind == sftptest.Open && opened.Swap(true) || (kind == sftptest.Stat || kind == sftptest.Fstat) && opened.Load() {
				return noSuchFile
			}
			return sftptest.Pass
		}}, home)
		_, statErr := client.Stat(t.Context(), url+"a")
		_, err := client.Download(t.Context(), url+"a", dir+"/", fetch.WithSegments(3))
		if err := errors.Join(statErr, err); err != nil {
			t.Error(err)
		}
		testfile.Tree{"a": string(content)}.Check(t, dir)
	}
}

func TestRerunDoesNotTrustASizeOfZero(t *testing.T) {
	for _, plain := range []bool{false, true} {
		home, dir := t.TempDir(), t.TempDir()
		client, url := connect(t, sftptest.Gateway{Size: always(0), Plain: plain}, home)
		for _, content := range []string{"", "one", "three", ""} {
			writeFile(t, home, []byte(content))
			for result := range client.Mirror(t.Context(), url, dir) {
				if result.Err != nil {
					t.Error(result.Err)
				}
			}
			testfile.Tree{"a": content}.Check(t, dir)
		}
	}
}

func TestFoldersOnGateways(t *testing.T) {
	for _, g := range []sftptest.Gateway{{Untyped: true}, {Request: answering(sftptest.Unsupported, sftptest.Stat)}} {
		files, dir := testfile.Tree{"a": "a", "empty": "", "sub/sub": "b", "sub/deeper/c": "c"}, t.TempDir()
		client, url := connect(t, g, files.Write(t, t.TempDir()))
		for result := range client.Mirror(t.Context(), url, dir) {
			if result.Err != nil {
				t.Error(result.Err)
			}
		}
		files.Check(t, dir)
		if _, err := readAll(t, client, url+"sub"); !errors.Is(err, fetch.ErrIsDir) {
			t.Errorf("reading a folder: got %v", err)
		}
		if _, err := client.Upload(t.Context(), url+"sub", strings.NewReader("x")); !errors.Is(err, fetch.ErrIsDir) {
			t.Errorf("replacing a folder: got %v", err)
		}
	}
}

// inOrder refuses a request of a kind that skips or repeats bytes, or asks for over most.
func inOrder(kind byte, most int64) sftptest.Gateway {
	var next atomic.Int64
	return refusingIf(sftptest.Failure, func(p sftptest.Packet) bool {
		return p.Kind == kind && (p.Length > most || !next.CompareAndSwap(p.Offset, p.Offset+min(p.Length, 32<<10)))
	})
}

func TestGatewaysThatStream(t *testing.T) {
	home, content := t.TempDir(), testfile.Random(1, 4<<20)
	client, url := connectWith(t, inOrder(sftptest.Write, 32<<10), home, fetch.Config{Attempts: 1})
	if _, err := client.Upload(t.Context(), url+"a", bytes.NewReader(content)); err != nil {
		t.Fatal(err)
	}
	for _, most := range []int64{32 << 10, 1 << 20} {
		g := inOrder(sftptest.Read, most)
		g.MaxRead = 32 << 10
		client, url := connectWith(t, g, home, fetch.Config{Attempts: 1})
		if got, err := readAll(t, client, url+"a"); err != nil || !bytes.Equal(got, content) {
			t.Errorf("read %d bytes, %v", len(got), err)
		}
	}
}

func TestRewritingIsSeenAtTheEndOfARange(t *testing.T) {
	for _, fstat := range []int{sftptest.Pass, sftptest.Unsupported} {
		home := t.TempDir()
		writeFile(t, home, testfile.Random(1, 1000))
		client, url := connect(t, sftptest.Gateway{Request: func(kind byte) int {
			if kind == sftptest.Read {
				_ = os.WriteFile(filepath.Join(home, "a"), testfile.Random(2, 1000), 0o644)
			}
			return answering(fstat, sftptest.Fstat)(kind)
		}}, home)
		if _, err := readAll(t, client, url+"a", fetch.WithRange(10, 100)); !errors.Is(err, fetch.ErrChanged) {
			t.Errorf("got %v", err)
		}
	}
}

// refusingFirstOpen has an upload open its file again, without a mode.
func refusingFirstOpen(otherwise func(kind byte) int) func(kind byte) int {
	var hasRefused atomic.Bool
	return func(kind byte) int {
		if kind == sftptest.Open && !hasRefused.Swap(true) {
			return sftptest.Unsupported
		}
		return otherwise(kind)
	}
}

func TestUploadsToGateways(t *testing.T) {
	noModes := answering(sftptest.Unsupported, sftptest.Setstat, sftptest.Fsetstat)
	for name, c := range map[string]struct {
		sftptest.Gateway
		mode    fs.FileMode
		problem string
	}{
		"writes are lost":              {sftptest.Gateway{Request: answering(sftptest.Swallow, sftptest.Write)}, 0o644, "stored 0 of 3"},
		"size 0":                       {sftptest.Gateway{Size: always(0)}, 0o644, ""},
		"a wrong size":                 {sftptest.Gateway{Size: always(1)}, 0o644, ""},
		"no LSTAT":                     {sftptest.Gateway{Request: answering(sftptest.Unsupported, sftptest.Lstat)}, 0o640, ""},
		"no FSETSTAT":                  {sftptest.Gateway{Request: answering(sftptest.Unsupported, sftptest.Fsetstat)}, 0o600, ""},
		"no modes":                     {sftptest.Gateway{Request: noModes}, 0o644, ""},
		"no modes, and a private file": {sftptest.Gateway{Request: refusingFirstOpen(noModes)}, 0o600, "is private"},
		"a chmod that does nothing":    {sftptest.Gateway{Request: refusingFirstOpen(answering(sftptest.Swallow, sftptest.Fsetstat))}, 0o600, "is private"},
		"modes only for a new file":    {sftptest.Gateway{Request: noModes}, 0o600, ""},
	} {
		t.Run(name, func(t *testing.T) {
			home := testfile.Tree{"a": "old"}.Write(t, t.TempDir())
			path := filepath.Join(home, "a")
			if created, _ := os.Stat(path); created.Mode() != 0o644 {
				t.Skip("new files have another mode here")
			}
			_ = os.Chmod(path, c.mode)
			client, url := connect(t, c.Gateway, home)
			_, err := client.Upload(t.Context(), url+"a", strings.NewReader("new"))
			if (err == nil) != (c.problem == "") || err != nil && !strings.Contains(err.Error(), c.problem) {
				t.Errorf("got %v", err)
			}
			testfile.Tree{"a": map[bool]string{true: "new", false: "old"}[c.problem == ""]}.Check(t, home)
			if now, _ := os.Stat(path); now.Mode() != c.mode {
				t.Errorf("the mode became %v", now.Mode())
			}
		})
	}
}

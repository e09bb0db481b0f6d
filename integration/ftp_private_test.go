//go:build unix

package integration

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/daemon"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// wantNothingReadable fails if the others can reach and read a file below dir that has content.
func wantNothingReadable(t *testing.T, dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch info, err := entry.Info(); {
		case err != nil, info.Mode()&0o005 == 0:
		case info.IsDir():
			wantNothingReadable(t, filepath.Join(dir, info.Name()))
		case info.Size() > 0:
			t.Errorf("%s is %v", info.Name(), info.Mode())
		}
	}
}

func TestAPrivateFileOnAnFTPServerThatOverwritesNothing(t *testing.T) {
	useUsualUmask(t)
	dir := t.TempDir()
	server := daemon.ForTest(t, daemon.ProFTPD, daemon.Site{Root: dir})
	must(t, os.WriteFile(dir+"/.ftpaccess", []byte("AllowOverwrite off\n"), 0o644))
	must(t, os.Mkdir(dir+"/in", 0o777))
	dir = modes{".": 0o777}.set(t, dir+"/in")
	client, url := newClient(t, fetch.Config{}), server.URL+"in/a"
	watch := fetch.WithProgress(func(fetch.Progress) { wantNothingReadable(t, dir) })
	for _, content := range []string{string(big), string(big) + "more"} {
		source := modes{"a": 0o640}.set(t, testfile.Tree{"a": content}.Write(t, t.TempDir()))
		_, err := client.Copy(t.Context(), "file://"+source+"/a", url, watch)
		must(t, err)
		modes{"a": 0o640}.check(t, dir)
	}
	broken := errors.New("the source broke")
	if _, err := client.Upload(t.Context(), url, io.MultiReader(bytes.NewReader(big), iotest.ErrReader(broken))); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	testfile.Tree{"a": string(big) + "more"}.Check(t, dir)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder has %v", entries)
	}
}

func TestAPrivateFolderOnAServerThatSetsNoModesGetsAWarning(t *testing.T) {
	testenv.Long(t)
	useUsualUmask(t)
	source := modes{".": 0o755, "shut": 0o700}.set(t, testfile.Tree{"shut/f": "f", "open/f": "f"}.Write(t, t.TempDir()))
	modes{"shut/f": 0o644, "open/f": 0o644, "open": 0o755}.set(t, source)
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	client := newClient(t, fetch.Config{CacheDir: t.TempDir(), Logger: logger})
	_, err := tally(client.Sync(t.Context(), source, startFTP(t, nil, ftptest.Config{}).URL+"new"))
	must(t, err)
	if got := log.String(); strings.Count(got, "the source is private") != 1 || !strings.Contains(got, "shut/") {
		t.Errorf("the warnings are %q", got)
	}
}

func TestARefusedReplacementNamesItsCause(t *testing.T) {
	server := startFTP(t, testfile.Tree{"a": "old"}, ftptest.Config{Script: func(s *ftptest.Session, verb, argument string) bool {
		return verb == "STAT" && argument == "a" && s.Reply("213-Here\r\n-rw------- 1 a a 3 Jan 01  2020 a\r\n213 End")
	}})
	_, err := newClient(t, fetch.Config{}).Upload(t.Context(), server.URL+"a", strings.NewReader("new"))
	if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "sets no modes") {
		t.Errorf("got %v", err)
	}
}

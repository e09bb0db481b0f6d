package sftp_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func TestOnlyTheDownloadReads(t *testing.T) {
	for name, c := range map[string]struct {
		size    func(int64) int64
		hasStat bool
	}{"sized": {nil, true}, "size 0": {always(0), true}, "no STAT": {always(0), false}} {
		t.Run(name, func(t *testing.T) {
			files := testfile.Tree{"a": "content", "sub/b": "b"}
			var reads, opens atomic.Int32
			client, url := connect(t, sftptest.Gateway{Plain: true, Untyped: true, ListsFiles: true, Size: c.size, Request: func(kind byte) int {
				switch {
				case kind == sftptest.Read:
					reads.Add(1)
				case kind == sftptest.Open:
					opens.Add(1)
				case kind == sftptest.Stat && !c.hasStat:
					return sftptest.Unsupported
				}
				return sftptest.Pass
			}}, files.Write(t, t.TempDir()))
			for info, err := range client.List(t.Context(), url) {
				if err != nil || info.Mode.IsDir() != (info.Name == "sub") {
					t.Errorf("listed %+v, %v", info, err)
				}
			}
			var listErr error
			for _, err := range client.List(t.Context(), url+"a") {
				listErr = err
			}
			info, err := client.Stat(t.Context(), url+"a")
			if err != nil || info.Mode.IsDir() || !errors.Is(listErr, fetch.ErrNotDir) || reads.Load() > 0 {
				t.Errorf("got %+v, %v and %v, after %d reads", info, err, listErr, reads.Load())
			}
			opens.Store(0)
			got, err := readAll(t, client, url+"a")
			if err != nil || string(got) != files["a"] || opens.Load() != 1 {
				t.Errorf("got %q, %v, after %d openings", got, err, opens.Load())
			}
		})
	}
}

func TestEmptyFolderWithoutAType(t *testing.T) {
	home, dir := testfile.Tree{"file": "a"}.Write(t, t.TempDir()), t.TempDir()
	if err := os.Mkdir(filepath.Join(home, "empty"), 0o755); err != nil {
		t.Fatal(err)
	}
	client, url := connect(t, sftptest.Gateway{Plain: true, Untyped: true}, home)
	for result := range client.Mirror(t.Context(), url, dir) {
		if result.Err != nil {
			t.Error(result.Err)
		}
	}
	_, readErr := readAll(t, client, url+"empty")
	_, uploadErr := client.Upload(t.Context(), url+"empty", strings.NewReader("x"))
	if !errors.Is(readErr, fetch.ErrIsDir) || !errors.Is(uploadErr, fetch.ErrIsDir) {
		t.Errorf("got %v and %v", readErr, uploadErr)
	}
}

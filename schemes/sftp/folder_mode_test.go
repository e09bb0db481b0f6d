//go:build unix

package sftp_test

import (
	"bytes"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/sftptest"
)

func TestAPrivateFolderThatStaysReadableGetsAWarning(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	source := t.TempDir()
	if err := os.Chmod(source, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Mkdir(source+"/shut", 0o700); err != nil {
		t.Fatal(err)
	}
	// This server takes no mode from the request that makes a folder.
	for action, want := range map[int]int{sftptest.Pass: 0, sftptest.Swallow: 1, sftptest.Unsupported: 1} {
		var log bytes.Buffer
		config := fetch.Config{CacheDir: t.TempDir(), Logger: slog.New(slog.NewTextHandler(&log, nil))}
		client, url := connectWith(t, sftptest.Gateway{Request: answering(action, sftptest.Setstat)}, t.TempDir(), config)
		for result := range client.Sync(t.Context(), source, url+"copy") {
			if result.Err != nil {
				t.Fatal(result.Err)
			}
		}
		if got := strings.Count(log.String(), "the source is private"); got != want {
			t.Errorf("with action %d, the log has %q", action, log.String())
		}
	}
}

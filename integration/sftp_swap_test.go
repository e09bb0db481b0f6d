//go:build unix

package integration

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func TestSFTPGivesNoPartOfAFileSwappedInAsItIsOpened(t *testing.T) {
	dir := testfile.Tree{"f": string(big), "next": string(big[1:])}.Write(t, t.TempDir())
	swap := sync.OnceValue(func() error { return os.Rename(filepath.Join(dir, "next"), filepath.Join(dir, "f")) })
	server := sftptest.Gateway{Request: func(kind byte) int {
		if kind == sftptest.Open && swap() != nil {
			return sftptest.Hangup
		}
		return sftptest.Pass
	}}.Start(t, dir)

	url := "sftp://ann:secret@" + server.Addr + "/~/f"
	got, err := readAll(t.Context(), sshClient(t, server.Dir), url, fetch.WithRange(1000, 1<<20))
	wantError(t, err, fetch.ErrChanged)
	if len(got) > 0 {
		t.Errorf("got %d bytes of the new file, described as the old", len(got))
	}
}

// Other connections may hold later parts of the old file by then.
func TestSFTPGivesNoPartOfAFileSwappedInAsItIsReopenedAtItsStart(t *testing.T) {
	dir := testfile.Tree{"f": string(big), "next": string(big[1:])}.Write(t, t.TempDir())
	var opens atomic.Int32
	server := sftptest.Gateway{Request: func(kind byte) int {
		swapsNow := kind == sftptest.Open && opens.Add(1) == 2
		if swapsNow && os.Rename(filepath.Join(dir, "next"), filepath.Join(dir, "f")) != nil {
			t.Error("the file could not be swapped")
		}
		if kind == sftptest.Read && opens.Load() == 1 {
			return sftptest.Hangup
		}
		return sftptest.Pass
	}}.Start(t, dir)

	url := "sftp://ann:secret@" + server.Addr + "/~/f"
	got, err := readAll(t.Context(), sshClient(t, server.Dir), url, fetch.WithSegments(1))
	wantError(t, err, fetch.ErrChanged)
	if len(got) > 0 {
		t.Errorf("got %d bytes of the new file, described as the old", len(got))
	}
}

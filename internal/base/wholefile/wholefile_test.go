//go:build unix

package wholefile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAPipeIsNotReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	err := WritePrivate(path, []byte("x"))
	if info, _ := os.Lstat(path); !errors.Is(err, fs.ErrInvalid) || info.Mode().Type() != fs.ModeNamedPipe {
		t.Errorf("got %v, and the mode %v", err, info.Mode())
	}
}

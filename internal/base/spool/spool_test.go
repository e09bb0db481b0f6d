package spool

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/base/fault"
)

func TestASpoolIsPrivateAndLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(folderVariable, dir)
	f, err := New()
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(f, "one two")
	_, _ = f.Fill(4, strings.NewReader("three"))
	if got, err := io.ReadAll(io.NewSectionReader(f, 0, 100)); string(got) != "one three" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if runtime.GOOS != "windows" {
		info, _ := f.file.Stat()
		if names, _ := os.ReadDir(dir); len(names) > 0 || info.Mode().Perm() != 0o600 {
			t.Errorf("while it is open, it has the names %v and the mode %v", names, info.Mode())
		}
	}
	f.Close()
	if names, _ := os.ReadDir(dir); len(names) > 0 {
		t.Errorf("it left %v", names)
	}
}

func TestAnErrorNamesTheFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	t.Setenv(folderVariable, dir)
	_, err := New()
	if !errors.Is(err, fault.ErrLocal) || !strings.Contains(err.Error(), dir+" ("+folderVariable) {
		t.Errorf("got %v", err)
	}
}

//go:build unix

package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/fetch/fetch/internal/base/fault"
)

func TestFollowSymlinks(t *testing.T) {
	t.Chdir(t.TempDir())
	err := os.MkdirAll("a/b", 0o777)
	for name, target := range map[string]string{"deep": "a/b", "up": "deep/../f", "twice": "up", "dangling": "new/f", "loop": "loop"} {
		err = errors.Join(err, os.Symlink(target, name))
	}
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"f": "f", "deep/f": "a/b/f", "up": "a/f", "twice": "a/f", "dangling": "new/f"} {
		if dir, name, err := FollowSymlinks(path); err != nil || filepath.Join(dir, name) != want {
			t.Errorf("%s: got %s, %s, %v", path, dir, name, err)
		}
	}
	if _, _, err := FollowSymlinks("loop"); !errors.Is(err, fault.ErrLocal) {
		t.Errorf("a loop: got %v", err)
	}
}

//go:build unix

package archive_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// tarWithMode holds the folder d and the empty file d/x.
func tarWithMode(mode fs.FileMode) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	_ = w.WriteHeader(&tar.Header{Name: "d/", Mode: int64(mode)})
	_ = w.WriteHeader(&tar.Header{Name: "d/x", Mode: int64(mode)})
	w.Close()
	return out.Bytes()
}

func TestTheUmaskApplies(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	for mode, want := range map[fs.FileMode]fs.FileMode{0o777: 0o750, 0o700: 0o700, 0o555: 0o550} {
		dir, _ := extract(t, archive.Unpacker{}, tarWithMode(mode))
		for _, name := range []string{"d", "d/x"} {
			if info, _ := os.Stat(filepath.Join(dir, name)); info.Mode().Perm() != want {
				t.Errorf("%s with %v: got %v", name, mode, info.Mode())
			}
		}
		_ = os.Chmod(filepath.Join(dir, "d"), 0o700) // so that it can be removed
	}
}

func TestReplacingKeepsAFilePrivateAndItsOwner(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	for _, c := range []struct{ old, member, extracted fs.FileMode }{
		{0o600, 0o644, 0o600}, {0o640, 0o755, 0o750}, {0o644, 0o600, 0o600}, {0o400, 0o644, 0o400}, {0o664, 0o644, 0o644},
	} {
		u, url := newUnpacker(t, archive.Unpacker{}), serve(t, tarWithMode(c.member))
		dir := testfile.Tree{"d/x": "old", "one": "old"}.Write(t, t.TempDir())
		paths := map[string]fs.FileMode{filepath.Join(dir, "d/x"): c.extracted, filepath.Join(dir, "one"): c.old}
		owner := os.Getuid()
		for path := range paths {
			_ = os.Chmod(path, c.old)
			if os.Chown(path, 1234, 1234) == nil {
				owner = 1234
			}
		}
		_, _ = u.Extract(t.Context(), url, dir, fetch.WithIfExists(fetch.Overwrite))
		_, _ = u.SaveMember(t.Context(), url, "d/x", filepath.Join(dir, "one"), fetch.WithIfExists(fetch.Overwrite))
		for path, want := range paths {
			info, _ := os.Stat(path)
			if uid := int(info.Sys().(*syscall.Stat_t).Uid); info.Size() > 0 || info.Mode() != want || uid != owner {
				t.Errorf("%v: %s has %d bytes, %v and the owner %d", c, path, info.Size(), info.Mode(), uid)
			}
		}
	}
}

func TestAMemberIsWrittenIntoAPipe(t *testing.T) {
	r, w, _ := os.Pipe()
	defer r.Close()
	_, err := newUnpacker(t, archive.Unpacker{}).SaveMember(t.Context(), serve(t, tarOf("x=new")), "x", fmt.Sprintf("/dev/fd/%d", w.Fd()))
	w.Close()
	if got, _ := io.ReadAll(r); string(got) != "new" {
		t.Errorf("got %q, %v", got, err)
	}
}

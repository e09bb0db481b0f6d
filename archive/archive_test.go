package archive_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

// tarOf takes members as "name=content", "name/", "name->link" and "name=>hard link".
func tarOf(members ...string) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, m := range members {
		header, content := tar.Header{Mode: 0o4750, ModTime: testfile.Old}, ""
		if name, target, ok := strings.Cut(m, "->"); ok {
			header.Typeflag, header.Name, header.Linkname = tar.TypeSymlink, name, target
		} else if name, target, ok := strings.Cut(m, "=>"); ok {
			header.Typeflag, header.Name, header.Linkname = tar.TypeLink, name, target
		} else {
			header.Name, content, _ = strings.Cut(m, "=")
			header.Size = int64(len(content))
		}
		_ = w.WriteHeader(&header)
		_, _ = io.WriteString(w, content)
	}
	w.Close()
	return out.Bytes()
}

func zipOf(members ...string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, m := range members {
		header := &zip.FileHeader{Modified: testfile.Old}
		name, content, isLink := strings.Cut(m[:min(len(m), 100)], "->")
		if isLink = isLink && !strings.Contains(name, "="); isLink {
			header.SetMode(fs.ModeSymlink | 0o777)
		} else {
			name, content, _ = strings.Cut(m, "=")
			header.SetMode(fs.ModeSetuid | 0o750)
		}
		header.Name = name
		member, _ := w.CreateHeader(header)
		_, _ = io.WriteString(member, content)
	}
	w.Close()
	return out.Bytes()
}

func compressed[W io.WriteCloser](content []byte, writer func(io.Writer) (W, error)) []byte {
	var out bytes.Buffer
	w, _ := writer(&out)
	_, _ = w.Write(content)
	w.Close()
	return out.Bytes()
}

func gzipped(content []byte) []byte {
	return compressed(content, func(w io.Writer) (*gzip.Writer, error) { return gzip.NewWriter(w), nil })
}

func serve(t *testing.T, content []byte) string {
	return webtest.Start(t, webtest.Content(content, `"v1"`)).URL
}

func newUnpacker(t *testing.T, u archive.Unpacker) archive.Unpacker {
	u.Client, _ = fetch.New(fetch.Config{Proxy: "direct"})
	t.Cleanup(func() { u.Client.Close() })
	return u
}

func TestEveryFormat(t *testing.T) {
	plain := tarOf("top/a=hello")
	bzipped, _ := os.ReadFile("testdata/a.tar.bz2")
	for name, content := range map[string][]byte{
		"zip": zipOf("top/a=hello"), "tar": plain, "gz": gzipped(plain), "bz2": bzipped, "xz": compressed(plain, xz.NewWriter),
		"zst": compressed(plain, func(w io.Writer) (*zstd.Encoder, error) { return zstd.NewWriter(w) }),
	} {
		noRanges := webtest.Start(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }).URL
		for _, url := range []string{serve(t, content), noRanges} {
			u, dir := newUnpacker(t, archive.Unpacker{StripComponents: 1}), t.TempDir()
			for _, want := range []fetch.Status{fetch.Saved, fetch.Unchanged} {
				if result, _ := u.Extract(t.Context(), url, dir); result.Status != want {
					t.Errorf("%s: got %+v; want %s", name, result, want)
				}
			}
			var got strings.Builder
			for info, err := range u.List(t.Context(), url) {
				fmt.Fprint(&got, info.Name, " ", info.Size, err)
			}
			if _, err := u.CopyMember(t.Context(), url, "./top/a", &got); err != nil || got.String() != "top/a 5 <nil>hello" {
				t.Errorf("%s: got %q, %v", name, got.String(), err)
			}
			if _, err := u.SaveMember(t.Context(), url, "top/b", dir+"/"); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("%s: a missing member gave %v", name, err)
			}
			_, _ = u.SaveMember(t.Context(), url, "top/a", filepath.Join(dir, "b"))
			testfile.Tree{"a": "hello", "b": "hello"}.Check(t, dir)
		}
	}
}

func TestModesTimesAndSymlinksAreKeptButNotSetuid(t *testing.T) {
	testenv.Need(t, testenv.Symlinks, testenv.Modes)
	for _, content := range [][]byte{tarOf("bin/", "bin/tool=x", "lib/tool->../bin/tool", "copy=>bin/tool"), zipOf("bin/", "bin/tool=x", "lib/tool->../bin/tool", "copy=x")} {
		dir := t.TempDir()
		if _, err := newUnpacker(t, archive.Unpacker{}).Extract(t.Context(), serve(t, content), dir); err != nil {
			t.Fatal(err)
		}
		testfile.Tree{"bin/tool": "x", "lib/tool": "-> ../bin/tool", "copy": "x"}.Check(t, dir)
		for _, name := range []string{"bin", "bin/tool"} {
			if info, _ := os.Stat(filepath.Join(dir, name)); info.Mode()&^fs.ModeDir != 0o750 || !info.ModTime().Equal(testfile.Old) {
				t.Errorf("%s: got %v, %v", name, info.Mode(), info.ModTime())
			}
		}
	}
}

func TestRefusalPublishesNothing(t *testing.T) {
	good := gzipped(tarOf("ok=1", "b="+string(testfile.Random(1, 20))))
	wrongSum, _ := fetch.ParseChecksum(fmt.Sprintf("%x", sha256.Sum256(nil)))
	for name, c := range map[string]struct {
		content []byte
		sum     fetch.Checksum
		want    error
	}{
		"a parent path":           {content: tarOf("ok=1", "../x=1")},
		"a parent path, in a zip": {content: zipOf("ok=1", `a\..\..\x=1`)},
		"an absolute path":        {content: tarOf("ok=1", "/x=1")},
		"a file through a link":   {content: tarOf("ok=1", "l->.", "l/x=1")},
		"a hard link outside":     {content: tarOf("ok=1", "h=>../outside")},
		"an existing link":        {content: tarOf("ok=1", "up/x=1")},
		"a file in the way":       {content: tarOf("ok=1", "mine=theirs"), want: fs.ErrExist},
		"too many bytes":          {content: gzipped(tarOf("ok=1", "big="+strings.Repeat("0", 1000))), want: fetch.ErrTooLarge},
		"too many members":        {content: tarOf("1=", "2=", "3=", "4=", "5=", "6="), want: fetch.ErrTooLarge},
		"too many folders":        {content: tarOf("1/2/3/4/5/6/7="), want: fetch.ErrTooLarge},
		"a wrong checksum":        {content: good, sum: wrongSum, want: fetch.ErrChecksum},
		"a wrong one, for a zip":  {content: zipOf("ok=1"), sum: wrongSum, want: fetch.ErrChecksum},
		"a cut archive":           {content: good[:len(good)-4], want: fetch.ErrChecksum},
		"no archive":              {content: bytes.Repeat([]byte("<html>"), 200), want: errors.ErrUnsupported},
	} {
		t.Run(name, func(t *testing.T) {
			want := testfile.Tree{"outside": "o", "dir/mine": "m"}
			parent := want.Write(t, t.TempDir())
			if testenv.Has(testenv.Symlinks) || name == "an existing link" {
				testfile.Symlink(t, "..", filepath.Join(parent, "dir", "up"))
				want["dir/up"] = "-> .."
			}
			u := newUnpacker(t, archive.Unpacker{MaxSize: 1000, MaxMembers: 5})
			_, err := u.Extract(t.Context(), serve(t, c.content), filepath.Join(parent, "dir"), fetch.Job{Checksum: c.sum}.Options()...)
			if !errors.Is(err, cmp.Or(c.want, fetch.ErrBlocked)) {
				t.Errorf("got %v", err)
			}
			want.Check(t, parent)
		})
	}
}

func TestJustBelowTheLimits(t *testing.T) {
	url := serve(t, tarOf("1=", "2=", "3=", "4=", "5="+strings.Repeat("0", 1000)))
	if result, err := newUnpacker(t, archive.Unpacker{MaxSize: 1000, MaxMembers: 5}).Extract(t.Context(), url, t.TempDir()); err != nil || result.Size != 1000 {
		t.Errorf("got %+v", result)
	}
}

func TestExistingFilesFollowTheChoice(t *testing.T) {
	url := serve(t, tarOf("d/a.txt=new", "d/same=s"))
	for choice, want := range map[fetch.IfExists]testfile.Tree{
		fetch.Skip: {"d/a.txt": "old"}, fetch.Fail: {"d/a.txt": "old"}, fetch.Overwrite: {"d/a.txt": "new"}, fetch.Rename: {"d/a.txt": "old", "d/a.1.txt": "new"},
	} {
		dir := testfile.Tree{"d/a.txt": "old", "d/same": "s"}.Write(t, t.TempDir())
		if _, err := newUnpacker(t, archive.Unpacker{}).Extract(t.Context(), url, dir, fetch.WithIfExists(choice)); (err != nil) != (choice == fetch.Fail) {
			t.Errorf("%s: got %v", choice, err)
		}
		want["d/same"] = "s"
		want.Check(t, dir)
	}
}

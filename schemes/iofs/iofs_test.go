package iofs_test

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/iofs"
	"github.com/fetch/fetch/schemes/schemetest"
)

//go:embed testdata
var embedded embed.FS

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newClient(t *testing.T, fsys fs.FS) *fetch.Client {
	registry := new(fetch.Registry)
	must(t, registry.Register("mem", iofs.Config{FS: fsys}.New))
	client, err := fetch.New(fetch.Config{Registry: registry})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func read(t *testing.T, client *fetch.Client, url string) (string, error) {
	r, err := client.Open(t.Context(), url)
	if err != nil {
		return "", err
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	return string(content), err
}

func inMemory(t *testing.T, dir string) fs.FS {
	files := fstest.MapFS{}
	for name, content := range testfile.Read(t, dir) {
		files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return files
}

// zipped has files that cannot seek.
func zipped(t *testing.T, dir string) fs.FS {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	w.RegisterCompressor(zip.Deflate, func(w io.Writer) (io.WriteCloser, error) { return flate.NewWriter(w, flate.NoCompression) })
	must(t, errors.Join(w.AddFS(os.DirFS(dir)), w.Close()))
	r, err := zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len()))
	must(t, err)
	return r
}

func TestConformance(t *testing.T) {
	for name, c := range map[string]struct {
		url  string
		load func(*testing.T, string) fs.FS
	}{
		"MapFS":         {"mem:///", inMemory},
		"MapFS at host": {"mem://host/", inMemory},
		"DirFS":         {"mem://host", func(_ *testing.T, dir string) fs.FS { return os.DirFS(dir) }},
		"zip":           {"mem:///", zipped},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.LongExcept(t, name, "MapFS", "zip")
			var fsys fs.FS
			schemetest.Suite{
				Scheme:  "mem",
				Factory: func(env *schemes.Env) (schemes.Handler, error) { return iofs.Config{FS: fsys}.New(env) },
				Serve: func(t *testing.T, dir string) string {
					fsys = c.load(t, dir)
					return c.url
				},
			}.Run(t)
		})
	}
}

func TestANilFSIsRefused(t *testing.T) {
	registry := new(fetch.Registry)
	must(t, registry.Register("mem", iofs.Config{}.New))
	_, err := fetch.New(fetch.Config{Registry: registry})
	if !errors.Is(err, fs.ErrInvalid) || !strings.Contains(err.Error(), "no FS") {
		t.Errorf("got %v", err)
	}
}

func TestURLs(t *testing.T) {
	client := newClient(t, fstest.MapFS{
		"d/a b.txt": {Data: []byte("a")},
		"link":      {Data: []byte("d/a b.txt"), Mode: fs.ModeSymlink},
		"pipe":      {Mode: fs.ModeNamedPipe},
	})
	for url, want := range map[string]error{
		"mem:///d/a%20b.txt": nil, "mem:/d/a b.txt": nil, "mem://host/d/a b.txt?x=1": nil, "mem:///../d/a b.txt": nil, "mem:///link": nil,
		"mem:///d": fetch.ErrIsDir, "mem://host": fetch.ErrIsDir, "mem:///d/a b.txt/": fetch.ErrNotDir,
		"mem:///none": fs.ErrNotExist, "mem:///d%2Fa b.txt": fs.ErrNotExist, "mem:///d//a b.txt": fs.ErrNotExist, "mem:////": fs.ErrNotExist,
		"mem:d/a b.txt": fs.ErrInvalid, "mem:///pipe": errors.ErrUnsupported,
	} {
		got, err := read(t, client, url)
		if !errors.Is(err, want) || err == nil && got != "a" {
			t.Errorf("%s: got %q, %v; want %v", url, got, err, want)
		}
	}
}

func TestAChangeInPlaceIsSeen(t *testing.T) {
	content := testfile.Random(1, 1<<20)
	client, dir := newClient(t, fstest.MapFS{"f": {Data: content}}), t.TempDir()
	download := func(want fetch.Status) {
		t.Helper()
		result, err := client.Download(t.Context(), "mem:///f", dir+"/f")
		if err != nil || result.Status != want {
			t.Errorf("got %+v; want %s", result, want)
		}
		testfile.Tree{"f": string(content)}.Check(t, dir)
	}
	download(fetch.Saved)
	download(fetch.Unchanged)
	r, err := client.OpenReaderAt(t.Context(), "mem:///f")
	must(t, err)
	defer r.Close()
	content[5]++
	download(fetch.Saved)
	download(fetch.Unchanged)
	if _, err := r.ReadAt(make([]byte, 1), 500_000); !errors.Is(err, fetch.ErrChanged) {
		t.Errorf("got %v", err)
	}
}

func TestAChangeDuringAReadIsSeen(t *testing.T) {
	file := &fstest.MapFile{Data: []byte("old old")}
	r, err := newClient(t, fstest.MapFS{"f": file}).Open(t.Context(), "mem:///f")
	must(t, err)
	defer r.Close()
	_, err = r.Read(make([]byte, 3))
	must(t, err)
	file.Data = []byte("new new")
	if rest, err := io.ReadAll(r); !errors.Is(err, fetch.ErrChanged) {
		t.Errorf("got %q, %v", rest, err)
	}
}

func TestTheVersionDependsOnTheContentAlone(t *testing.T) {
	content, err := embedded.ReadFile("testdata/a.txt")
	must(t, err)
	versions := map[string]bool{}
	for _, fsys := range []fs.FS{embedded, fstest.MapFS{"testdata/a.txt": {Data: content}}} {
		client := newClient(t, fsys)
		for range 2 {
			info, err := client.Stat(t.Context(), "mem:///testdata/a.txt")
			must(t, err)
			versions[info.Version] = true
		}
	}
	if len(versions) != 1 || versions[""] {
		t.Errorf("got %v", versions)
	}
}

// counted counts the files that are opened.
type counted struct {
	fstest.MapFS
	opened atomic.Int64
}

func (c *counted) Open(name string) (fs.File, error) {
	c.opened.Add(1)
	return c.MapFS.Open(name)
}

func TestNothingIsHashedForAListingOrAFileWithATime(t *testing.T) {
	fsys := &counted{MapFS: fstest.MapFS{"dated": {Data: []byte("a"), ModTime: testfile.Old}, "d/timeless": {Data: []byte("b")}}}
	client := newClient(t, fsys)
	for _, err := range client.List(t.Context(), "mem:///", fetch.WithRecursion()) {
		must(t, err)
	}
	info, err := client.Stat(t.Context(), "mem:///dated")
	if err != nil || info.Version == "" || fsys.opened.Load() != 0 {
		t.Errorf("got %+v and %v, after opening %d files", info, err, fsys.opened.Load())
	}
}

package integration

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/fstest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

// unsizedFS holds a.txt, which its server sends without a length.
func unsizedFS(t *testing.T, content []byte, ending func()) fs.FS {
	url := webtest.Start(t, routes(map[string]http.HandlerFunc{
		"/": htmlReply(`<a href="a.txt">a.txt</a>`),
		"/a.txt": func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			_, _ = w.Write(content)
			ending()
		},
	})).URL
	fsys, err := newClient(t, fetch.Config{Attempts: 1}).FS(t.Context(), url+"/")
	must(t, err)
	return fsys
}

func TestFSLearnsAnUnknownSize(t *testing.T) {
	fsys := unsizedFS(t, []byte("chunked"), func() {})
	must(t, fstest.TestFS(fsys, "a.txt"))
	info, err := fs.Stat(fsys, "a.txt")
	if err != nil || info.Size() != 7 {
		t.Errorf("got %v, %v", info, err)
	}
	served := httptest.NewRecorder()
	http.FileServerFS(fsys).ServeHTTP(served, httptest.NewRequest(http.MethodGet, "/a.txt", nil))
	if served.Body.String() != "chunked" {
		t.Errorf("served %q", served.Body)
	}
	must(t, tar.NewWriter(io.Discard).AddFS(fsys))
}

func TestFSGivesNoSizeBeyondItsLimitAndStillReads(t *testing.T) {
	testenv.Long(t)
	content := bytes.Repeat([]byte("12345"), 13<<20)
	fsys := unsizedFS(t, content, func() {})
	_, err := fs.Stat(fsys, "a.txt")
	wantError(t, err, fetch.ErrTooLarge)
	f, err := fsys.Open("a.txt")
	must(t, err)
	defer f.Close()
	_, err = f.Stat()
	wantError(t, err, fetch.ErrTooLarge)
	got, err := io.ReadAll(f)
	if err != nil || !bytes.Equal(got, content) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func TestFSTakesNoSizeFromACutBody(t *testing.T) {
	fsys := unsizedFS(t, data, func() { panic(http.ErrAbortHandler) })
	_, err := fs.Stat(fsys, "a.txt")
	wantError(t, err, fetch.ErrNetwork)
	_, err = fs.ReadFile(fsys, "a.txt")
	wantError(t, err, fetch.ErrNetwork)
}

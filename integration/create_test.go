package integration

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/net/webdav"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/file"
)

// startInPlaceDAV serves dir as rclone does: a PUT empties the file at once, and what arrives of its body stays.
func startInPlaceDAV(t *testing.T, dir string) *webtest.Server {
	return webtest.Start(t, (&webdav.Handler{FileSystem: webdav.Dir(dir), LockSystem: webdav.NewMemLS()}).ServeHTTP)
}

func create(ctx context.Context, t *testing.T, c *fetch.Client, url string, content []byte, options ...fetch.Option) *fetch.Writer {
	t.Helper()
	w, err := c.Create(ctx, url, options...)
	must(t, err)
	t.Cleanup(func() { w.Close() })
	_, err = w.Write(content)
	must(t, err)
	return w
}

func TestAWebServerGetsNothingBeforeCommit(t *testing.T) {
	dir := testfile.Tree{"f": "old"}.Write(t, t.TempDir())
	server, c := startInPlaceDAV(t, dir), newClient(t, fetch.Config{})
	wantError(t, create(t.Context(), t, c, server.URL+"/f", big).Close(), fs.ErrClosed)
	if puts := server.Requests(http.MethodPut); len(puts) > 0 {
		t.Errorf("the server got %d uploads", len(puts))
	}
	testfile.Tree{"f": "old"}.Check(t, dir)
	_, err := create(t.Context(), t, c, server.URL+"/f", big).Commit()
	must(t, err)
	testfile.Tree{"f": string(big)}.Check(t, dir)
}

func TestACommitToAWebServerIsRetried(t *testing.T) {
	dir := t.TempDir()
	server := webtest.Start(t, inSequence(reply(http.StatusBadGateway, nil), webtest.Folder(dir)))
	_, err := create(t.Context(), t, newClient(t, fetch.Config{}), server.URL+"/f", big).Commit()
	must(t, err)
	testfile.Tree{"f": string(big)}.Check(t, dir)
}

// The drop box allows neither a temporary name nor a removal, so a half that reached it would stay.
func TestADropBoxGetsNoHalfOfAStream(t *testing.T) {
	server := startFTP(t, nil, ftptest.Config{Script: answers(map[string]string{"RNFR": "550 Permission denied.", "DELE": "550 Permission denied."})})
	c := newClient(t, fetch.Config{})
	wantError(t, create(t.Context(), t, c, server.URL+"aborted", big).Close(), fs.ErrClosed)
	_, err := c.Upload(t.Context(), server.URL+"failed", iotest.TimeoutReader(bytes.NewReader(big)))
	wantError(t, err, iotest.ErrTimeout)
	_, err = create(t.Context(), t, c, server.URL+"whole", big).Commit()
	must(t, err)
	testfile.Tree{"whole": string(big)}.Check(t, server.Root)
}

func TestAStoreGetsPartsBeforeCommitAndKeepsNoneAfterClose(t *testing.T) {
	c, store := tenantService(t, fetch.Config{CacheDir: t.TempDir()})
	sent := make(chan struct{}, 8)
	store.On(s3test.PutPart, func(w http.ResponseWriter, r *s3test.Request) {
		store.Serve(w, r)
		sent <- struct{}{}
	})
	w := create(t.Context(), t, c, "s3://data/f", make([]byte, 20<<20))
	<-sent
	wantError(t, w.Close(), fs.ErrClosed)
	if left, got := store.Unfinished(), store.Texts("")["f"]; left != 0 || got != "the service's" {
		t.Errorf("%d uploads are left, and the object has %d bytes", left, len(got))
	}
}

// A store that gets the abort first would keep the part for good.
func TestAPartThatHasBeenSentIsAnsweredBeforeTheAbort(t *testing.T) {
	c, store := tenantService(t, fetch.Config{CacheDir: t.TempDir()})
	arrived := make(chan struct{})
	var isAnswered atomic.Bool
	store.On(s3test.PutPart, func(w http.ResponseWriter, r *s3test.Request) {
		part, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(part))
		time.Sleep(50 * time.Millisecond) // for the client to note that it has sent all
		close(arrived)
		time.Sleep(100 * time.Millisecond)
		isAnswered.Store(true)
		store.Serve(w, r)
	})
	w := create(t.Context(), t, c, "s3://data/f", make([]byte, 9<<20))
	<-arrived
	if wantError(t, w.Close(), fs.ErrClosed); !isAnswered.Load() || store.Unfinished() > 0 {
		t.Error("the upload was aborted while the store was taking a part")
	}
}

func TestAWriterEndsOnce(t *testing.T) {
	server, c := startFTP(t, nil, ftptest.Config{}), newClient(t, fetch.Config{})
	committed := create(t.Context(), t, c, server.URL+"empty", nil)
	result, err := committed.Commit()
	if must(t, errors.Join(err, committed.Close(), committed.Close())); result.Status != fetch.Saved || result.Size != 0 {
		t.Errorf("got %+v", result)
	}
	closed := create(t.Context(), t, c, server.URL+"closed", data)
	wantError(t, closed.Close(), fs.ErrClosed)
	for _, w := range []*fetch.Writer{committed, closed} {
		_, writeErr := w.Write(data)
		_, commitErr := w.Commit()
		wantError(t, writeErr, fs.ErrClosed)
		wantError(t, commitErr, fs.ErrClosed)
	}
	testfile.Tree{"empty": ""}.Check(t, server.Root)
}

func TestAWriterObeysTheOptionsOfAnUpload(t *testing.T) {
	server, c := startFTP(t, testfile.Tree{"f": "old"}, ftptest.Config{}), newClient(t, fetch.Config{})
	_, err := c.Create(t.Context(), server.URL+"f", fetch.WithIfExists(fetch.Fail))
	wantError(t, err, fs.ErrExist)
	for want, option := range map[fetch.Status]fetch.Option{fetch.Skipped: fetch.WithIfExists(fetch.Skip), fetch.Saved: fetch.WithDryRun()} {
		if result, err := create(t.Context(), t, c, server.URL+"f", big, option).Commit(); err != nil || result.Status != want {
			t.Errorf("got %s, %v; want %s", result.Status, err, want)
		}
	}
	_, err = create(t.Context(), t, c, server.URL+"f", data, fetch.WithChecksum(sha256Of(big))).Commit()
	wantError(t, err, fetch.ErrChecksum)
	_, err = create(t.Context(), t, c, server.URL+"f", data, fetch.WithMaxSize(10)).Commit()
	wantError(t, err, fetch.ErrTooLarge)
	result, err := create(t.Context(), t, c, server.URL+"f", data, fetch.WithIfExists(fetch.Rename)).Commit()
	if must(t, err); !strings.HasSuffix(result.URL, "/f.1") {
		t.Errorf("saved as %s", result.URL)
	}
	testfile.Tree{"f": "old", "f.1": string(data)}.Check(t, server.Root)
}

func TestCreateFailsEarlyWhereItCan(t *testing.T) {
	server := startFTP(t, nil, ftptest.Config{User: "ann", Password: "secret"})
	c := newClient(t, fetch.Config{Policy: fetch.Policy{Schemes: []string{"ftp", "data"}}})
	for url, want := range map[string]error{
		"ftp://ann:wrong@" + server.Addr + "/f": schemes.ErrLogin, "data:,x": errors.ErrUnsupported,
		"http://127.0.0.1:1/f": fetch.ErrBlocked, "nope://host/f": fetch.ErrUnknownScheme, "f.csv": fs.ErrInvalid,
	} {
		_, err := c.Create(t.Context(), url)
		wantError(t, err, want)
	}
}

func TestAFailedUploadFailsAWriteAndTheCommit(t *testing.T) {
	server := startFTP(t, nil, ftptest.Config{})
	w := create(t.Context(), t, newClient(t, fetch.Config{}), server.URL+"f", nil, fetch.WithMaxSize(1000))
	_, err := w.Write(big)
	wantError(t, err, fetch.ErrTooLarge)
	_, err = w.Commit()
	wantError(t, err, fetch.ErrTooLarge)
	testfile.Tree{}.Check(t, server.Root)
}

func TestACancelledWriterCannotCommit(t *testing.T) {
	dir, c := t.TempDir(), newClient(t, fetch.Config{})
	local, err := file.URL(dir)
	must(t, err)
	for _, folder := range []string{local.String() + "/", startInPlaceDAV(t, dir).URL + "/"} {
		for range 50 {
			ctx, cancel := context.WithCancel(t.Context())
			w := create(ctx, t, c, folder+"f", data)
			cancel()
			_, err := w.Commit()
			wantError(t, err, context.Canceled)
		}
	}
	testfile.Tree{}.Check(t, dir)
}

package integration

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
)

func TestUploadRetriesOnlyWhatCanBeReadAgain(t *testing.T) {
	source := startFTP(t, testfile.Tree{"f": string(data)}, ftptest.Config{}).URL + "f"
	client := newClient(t, fetch.Config{})
	for name, c := range map[string]struct {
		upload func(url string) (fetch.Result, error)
		length int64
		puts   int
	}{
		"a reader that seeks": {func(url string) (fetch.Result, error) { return client.Upload(t.Context(), url, bytes.NewReader(data)) }, 1000, 2},
		"another URL":         {func(url string) (fetch.Result, error) { return client.Copy(t.Context(), source, url) }, 1000, 2},
		"a short pipe": {func(url string) (fetch.Result, error) {
			return client.Upload(t.Context(), url, iotest.HalfReader(bytes.NewReader(data)))
		}, 1000, 1},
		"a pipe": {func(url string) (fetch.Result, error) {
			return client.Upload(t.Context(), url, iotest.HalfReader(bytes.NewReader(big)))
		}, -1, 1},
	} {
		dir := t.TempDir()
		server := webtest.Start(t, inSequence(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusBadGateway)
		}, webtest.Folder(dir)))
		_, err := c.upload(server.URL + "/f?signature=x")
		if puts := server.Requests(http.MethodPut); len(puts) != c.puts || puts[0].ContentLength != c.length || (err == nil) != (testfile.Read(t, dir)["f"] == string(data)) || (err == nil) != (c.puts == 2) {
			t.Errorf("%s: got %v, after %d requests", name, err, len(puts))
		}
	}
}

func TestFTPUploadWhereRenamingIsRefused(t *testing.T) {
	server := startFTP(t, testfile.Tree{"old": "old"}, ftptest.Config{Script: answers(map[string]string{"RNFR": "550 Permission denied."})})
	client := newClient(t, fetch.Config{})
	_, err := client.Upload(t.Context(), server.URL+"new", strings.NewReader("new"))
	must(t, err)
	_, err = client.Upload(t.Context(), server.URL+"old", strings.NewReader("new"))
	if _, refused := errors.AsType[*schemes.StatusError](err); !refused {
		t.Errorf("got %v", err)
	}
	testfile.Tree{"old": "old", "new": "new"}.Check(t, server.Root)
}

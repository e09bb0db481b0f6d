package integration

import (
	"io"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestAnUploadObeysIfExists(t *testing.T) {
	onEachPair(t, onlyLocal, targetKinds, func(p pair) {
		client, url := p.client(1), asURL(p, p.to.url)+"/sub/a.tar.gz"
		upload := func(r io.Reader, option fetch.Option, want fetch.Status, name string) {
			p.Helper()
			result, err := client.Upload(p.Context(), url, r, option)
			if result.Status != want || !strings.HasSuffix(result.URL, "/sub/"+name) {
				p.Errorf("got %+v; want %s as %s", result, want, name)
			}
			if want == fetch.Failed {
				wantError(p, err, fs.ErrExist)
			}
		}
		upload(strings.NewReader("1"), fetch.WithIfExists(fetch.Fail), fetch.Saved, "a.tar.gz")
		upload(strings.NewReader("2"), fetch.WithIfExists(fetch.Fail), fetch.Failed, "a.tar.gz")
		upload(strings.NewReader("3"), fetch.WithIfExists(fetch.Skip), fetch.Skipped, "a.tar.gz")
		upload(strings.NewReader("4"), fetch.WithIfExists(fetch.Rename), fetch.Saved, "a.1.tar.gz")
		upload(strings.NewReader("5"), fetch.WithIfExists(fetch.Rename), fetch.Saved, "a.2.tar.gz")
		upload(strings.NewReader("1"), fetch.WithKeepEqual(), fetch.Unchanged, "a.tar.gz")
		upload(io.MultiReader(strings.NewReader("1")), fetch.WithKeepEqual(), fetch.Saved, "a.tar.gz")
		upload(strings.NewReader("1"), fetch.WithIfExists(fetch.Update), fetch.Saved, "a.tar.gz")
		upload(strings.NewReader("6"), fetch.WithKeepEqual(), fetch.Saved, "a.tar.gz")
		p.to.check(testfile.Tree{"sub/a.tar.gz": "6", "sub/a.1.tar.gz": "4", "sub/a.2.tar.gz": "5"})
	})
}

func TestAnUploadThatMustNotReplaceFailsIfItCannotStat(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	for _, choice := range []fetch.IfExists{fetch.Skip, fetch.Rename, fetch.Fail} {
		_, err := newClient(t, fetch.Config{}).Upload(t.Context(), server.URL+"/f", strings.NewReader("x"), fetch.WithIfExists(choice))
		wantError(t, err, fs.ErrPermission)
	}
	if len(server.Requests(http.MethodPut)) > 0 {
		t.Error("the file was sent")
	}
}

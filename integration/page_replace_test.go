package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

const signInPage = "<!DOCTYPE html><title>Sign in</title>"

func wantPageRefused(t *testing.T, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), `the HTML page "Sign in"`) {
		t.Errorf("got %v; want a refusal of the page", err)
	}
}

func TestAPageReplacesNoDataOnAServer(t *testing.T) {
	t.Parallel()
	source := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/") {
			labelled("text/html", `<h1>Index of /</h1><a href="data">data</a>`)(w, r)
		} else {
			labelled("text/html", signInPage)(w, r)
		}
	}).URL
	client := newClient(t, fetch.Config{Connections: 1})
	target := startFTP(t, testfile.Tree{"data": "rows", "page": "<html><body>old"}, ftptest.Config{}).URL

	_, err := client.Copy(t.Context(), source+"/data", target+"/data")
	wantPageRefused(t, err)
	_, err = tally(client.Sync(t.Context(), source+"/", target+"/"))
	wantPageRefused(t, err)
	wantContent(t, client, target+"/data", []byte("rows"))

	for name, options := range map[string][]fetch.Option{"new": nil, "page": nil, "data": {fetch.WithAcceptHTML()}} {
		_, err = client.Copy(t.Context(), source+"/data", target+"/"+name, options...)
		must(t, err)
		wantContent(t, client, target+"/"+name, []byte(signInPage))
	}
}

func TestAPageRenewsNoPin(t *testing.T) {
	t.Parallel()
	var hasExpired atomic.Bool
	url := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if hasExpired.Load() {
			labelled("text/html", signInPage)(w, r)
		} else {
			v1(w, r)
		}
	}).URL
	client, lock := newClient(t, fetch.Config{}), filepath.Join(t.TempDir(), "fetch.lock")
	_, err := tally(client.Lock(t.Context(), lock, jobs(url+"/export")))
	must(t, err)
	pinned, err := os.ReadFile(lock)
	must(t, err)
	hasExpired.Store(true)
	_, err = tally(client.Lock(t.Context(), lock, nil, fetch.WithRenewal()))
	wantPageRefused(t, err)
	testfile.Tree{"fetch.lock": string(pinned)}.Check(t, filepath.Dir(lock))
}

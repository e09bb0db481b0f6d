package integration

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestARerunRevalidatesAWholePartInOneRequest(t *testing.T) {
	t.Parallel()
	var isAllowed atomic.Bool
	url := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if isAllowed.Swap(false) {
			v1(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}).URL
	client, dir := newClient(t, fetch.Config{Attempts: 2}), t.TempDir()
	isAllowed.Store(true)
	if _, err := client.Download(t.Context(), url, filepath.Join(dir, "f")); err == nil {
		t.Fatal("a download that could not be revalidated succeeded")
	}
	isAllowed.Store(true)
	_, err := client.Download(t.Context(), url, filepath.Join(dir, "f"))
	must(t, err)
	testfile.Tree{"f": string(data)}.Check(t, dir)
}

func TestASkippedFilesSizeIsChecked(t *testing.T) {
	t.Parallel()
	client, dir := newClient(t, fetch.Config{}), testfile.Tree{"f": "short"}.Write(t, t.TempDir())
	for size, want := range map[string]error{"5": nil, "1500": fetch.ErrChecksum} {
		list := slices.Collect(client.ReadJobs(strings.NewReader("url,size\nhttp://127.0.0.1:1/f,"+size), nil))
		_, err := tally(client.DownloadAll(t.Context(), slices.Values(list), fetch.WithDir(dir), fetch.WithIfExists(fetch.Skip)))
		wantError(t, err, want)
	}
}

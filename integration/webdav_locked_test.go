package integration

import (
	"bytes"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestAnUploadWaitsForAFolderThatAnotherIsMaking(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	var wasLocked atomic.Bool
	dav := webtest.DAV(root)
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == "MKCOL" && !wasLocked.Swap(true) {
			w.WriteHeader(http.StatusLocked)
			return
		}
		dav(w, r)
	})
	_, err := newClient(t, fetch.Config{}).Upload(t.Context(), server.URL+"/new/f", bytes.NewReader(data))
	must(t, err)
	testfile.Tree{"new/f": string(data)}.Check(t, root)
}

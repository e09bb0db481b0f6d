package webtest

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/net/webdav"
)

// DAV serves a folder by WebDAV alone, so that the GET of a folder gives 405.
func DAV(dir string) http.HandlerFunc {
	dav := &webdav.Handler{FileSystem: webdav.Dir(dir), LockSystem: webdav.NewMemLS()}
	return func(w http.ResponseWriter, r *http.Request) {
		_, err := os.Stat(filepath.Join(dir, path.Dir(r.URL.Path)))
		if r.Method == http.MethodPut && err == nil { // the handler would write over the old file at once
			content, err := io.ReadAll(r.Body)
			if err != nil {
				w.WriteHeader(http.StatusBadRequest)
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(content))
		}
		dav.ServeHTTP(w, r)
	}
}

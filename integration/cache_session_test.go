package integration

import (
	"io/fs"
	"net/http"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestTheCacheGivesASessionsFileOnlyToThoseWhomTheServerAdmits(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		_, err := r.Cookie("session")
		switch {
		case r.URL.Path == "/login":
			w.Header().Set("Set-Cookie", "session="+r.URL.RawQuery)
		case err != nil:
			w.WriteHeader(http.StatusForbidden)
		default:
			v1(w, r)
		}
	})
	config, sum := fetch.Config{CacheDir: t.TempDir()}, fetch.WithChecksum(sha256Of(data))
	for session, want := range []string{"", fetch.FromCache} {
		client := newClient(t, config)
		wantContent(t, client, server.URL+"/login?"+string(rune('a'+session)), nil)
		if result := wantDownload(t, client, server.URL+"/f", t.TempDir(), data, sum); result.ServedBy != want {
			t.Errorf("session %d was served by %q", session, result.ServedBy)
		}
	}
	_, err := readAll(t.Context(), newClient(t, config), server.URL+"/f", sum)
	wantError(t, err, fs.ErrPermission)
}

//go:build long

package main

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/testkit/webtest"
)

// upstream takes each tenant's second token, and answers with what it was sent.
func upstream(w http.ResponseWriter, r *http.Request) {
	name, valid := strings.CutSuffix(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), "-1")
	switch {
	case !valid:
		w.WriteHeader(http.StatusUnauthorized)
	case r.URL.Path == "/old":
		w.Header().Set("Set-Cookie", "session="+name)
		http.Redirect(w, r, "/new", http.StatusFound)
	case r.URL.Path == "/busy":
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	default:
		fmt.Fprintf(w, "%s [%s] %s", name, r.Header.Get("Cookie"), r.Header.Get("Request-Id"))
	}
}

func TestService(t *testing.T) {
	var log strings.Builder
	s, err := newService(webtest.Start(t, upstream).URL, slog.NewTextHandler(&log, nil))
	if err != nil {
		t.Fatal(err)
	}
	defer s.client.Close()
	for id, c := range []struct{ tenant, path, want string }{
		{"ann", "/old", "200 ann [session=ann] 0"},
		{"bob", "/new", "200 bob [] 1"},
		{"bob", "/busy", "503 3600open "},
		{"eve", "/new", "403 "},
	} {
		r, w := httptest.NewRequest(http.MethodGet, c.path, nil), httptest.NewRecorder()
		r.Header = http.Header{"Tenant": {c.tenant}, "Request-Id": {fmt.Sprint(id)}}
		s.ServeHTTP(w, r)
		if got := fmt.Sprint(w.Code, " ", w.Header().Get("Retry-After"), w.Body); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q; want %q", got, c.want)
		}
	}
	for _, want := range []string{"path=/old status=401 request=0", "/new request=0", "path=/busy status=429 request=2"} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &log)
		}
	}
}

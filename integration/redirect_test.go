package integration

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func TestCookieIsReturnedAcrossARedirectByItsClientAlone(t *testing.T) {
	server := webtest.Start(t, ifAsked("Cookie", webtest.Content(big, `"v1"`), reply(302, nil, "Location", "/f", "Set-Cookie", "ok=1; Path=/")))
	for range 2 {
		before := len(server.Requests(""))
		wantDownload(t, newClient(t, fetch.Config{}), server.URL+"/f", t.TempDir(), big, fetch.WithSegments(4))
		for i, r := range server.Requests("")[before:] {
			if (r.Header.Get("Cookie") == "ok=1") != (i > 0) || r.Referer() != "" {
				t.Errorf("request %d has %v", i, r.Header)
			}
		}
	}
}

func TestExpiredTargetIsAskedForAgain(t *testing.T) {
	var mu sync.Mutex // guards uses
	uses := map[string]int{}
	storage := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		uses[r.URL.RawQuery]++
		expired := uses[r.URL.RawQuery] > 2
		mu.Unlock()
		if expired {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		cutAfter(300_000, webtest.Content(big, `"v1"`))(w, r)
	})
	var front *webtest.Server
	front = webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		redirectTo(fmt.Sprintf("%s/blob?t=%d-%s", storage.URL, len(front.Requests("")), r.RemoteAddr))(w, r)
	})
	result := wantDownload(t, newClient(t, fetch.Config{}), front.URL, leavePart(t, front.URL, fetch.WithSegments(1)), big, fetch.WithSegments(6))
	if result.Status != fetch.Resumed || result.Bytes != int64(len(big))-300_000 {
		t.Errorf("got %+v; want all the progress kept", result)
	}
}

func TestRedirectToFTPCarriesNoLogin(t *testing.T) {
	ftp := startFTP(t, testfile.Tree{"d.iso": string(data)}, ftptest.Config{})
	url := strings.Replace(webtest.Start(t, redirectTo(ftp.URL+"d.iso")).URL, "//", "//ann:secret@", 1)
	wantContent(t, newClient(t, fetch.Config{}), url, data)
	if fmt.Sprint(ftp.Commands("USER")) != "[USER anonymous]" {
		t.Errorf("got %q", ftp.Commands(""))
	}
}

func TestUnsafeRedirectsAreRefused(t *testing.T) {
	client := newClient(t, fetch.Config{})
	for _, location := range []string{"file://" + testfile.Tree{"a": "a"}.Write(t, t.TempDir()) + "/a", "mailto:a@example.org", "data:,a"} {
		_, err := readAll(t.Context(), client, webtest.Start(t, redirectTo(location)).URL)
		wantError(t, err, fetch.ErrBlocked)
	}
	secure := webtest.StartTLS(t, redirectTo(webtest.Start(t, v1).URL)).URL
	_, err := readAll(t.Context(), client, secure)
	wantError(t, err, fetch.ErrBlocked)
	wantContent(t, client, secure, data, fetch.WithChecksum(sha256Of(data)))
	wantContent(t, newClient(t, fetch.Config{Policy: fetch.Policy{AllowDowngrade: true}}), secure, data)
}

func TestFragmentSurvivesRedirects(t *testing.T) {
	for location, want := range map[string]string{"/b": "mine", "/b#theirs": "theirs"} {
		r, err := newClient(t, fetch.Config{}).Open(t.Context(), webtest.Start(t, inSequence(redirectTo(location), v1)).URL+"/a#mine")
		must(t, err)
		r.Close()
		if r.Info().URL.Fragment() != want || r.Info().Name != "b" {
			t.Errorf("%s: got %+v", location, r.Info())
		}
	}
}

func TestEachHostGetsItsOwnCredentials(t *testing.T) {
	netrc, err := fetch.ReadNetrc(strings.NewReader("default login any password x\nmachine front login f password p\nmachine login login l password q"))
	must(t, err)
	anyName := &tls.Config{InsecureSkipVerify: true} // over plain http, a stored login would wait to be asked for
	for name, c := range map[string]struct {
		url     string
		options []fetch.Option
		want    string
	}{
		"from netrc":   {"https://front/", nil, "f:p"},
		"in the URL":   {"https://me%40x:p%23w@front/", nil, "me@x:p#w"},
		"as an option": {"https://me:pw@front/", []fetch.Option{fetch.WithCredential("u", "v")}, "u:v"},
		"as a header":  {"https://front/", []fetch.Option{fetch.WithHeader("Authorization", "Bearer t")}, "Bearer t"},
	} {
		server := webtest.StartTLS(t, inSequence(redirectTo("https://login/"), redirectTo("https://front/back"), redirectTo("https://front:81/"), redirectTo("https://other/"), reply(401, nil), v1))
		address := server.Listener.Addr().String()
		client := newClient(t, fetch.Config{Credentials: netrc, TLS: anyName, Dial: dialHosts(map[string]string{"front": address, "login": address, "other": address})})
		wantContent(t, client, c.url, data, append(c.options, fetch.WithHeader("X-Key", "!"))...)
		var got []string
		for _, r := range server.Requests("") {
			login := r.Header.Get("Authorization")
			if user, password, ok := r.BasicAuth(); ok {
				login = user + ":" + password
			}
			got = append(got, login+r.Header.Get("X-Key"))
		}
		if want := c.want + "!|l:q|" + c.want + "!|f:p||any:x"; strings.Join(got, "|") != want {
			t.Errorf("%s: got %q; want %s", name, got, want)
		}
	}
}

package integration

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

// storedLogins returns each way in which a client can hold ann's password for the server at origin.
func storedLogins(t *testing.T, origin string) map[string]fetch.Config {
	ann := fetch.OriginConfig{Credential: fetch.Credential{User: "ann", Password: "secret"}}
	return map[string]fetch.Config{
		"a machine":      netrcConfig(t, "machine 127.0.0.1 login ann password secret"),
		"the default":    netrcConfig(t, "default login ann password secret"),
		"its origin":     {Origins: map[string]fetch.OriginConfig{origin: ann}},
		"for every call": {Origins: map[string]fetch.OriginConfig{"": ann}},
	}
}

func netrcConfig(t *testing.T, text string) fetch.Config {
	lookup, err := fetch.ReadNetrc(strings.NewReader(text))
	must(t, err)
	return fetch.Config{Credentials: lookup}
}

// requireBasicAuth admits ann by Basic. It reads a refused body to its end, as simple servers do.
func requireBasicAuth(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user == "ann" && password == "secret" {
			next(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		reply(http.StatusUnauthorized, nil, "WWW-Authenticate", `Basic realm="r"`)(w, r)
	}
}

// loginSchemes counts a server's requests by the first word of their Authorization.
func loginSchemes(server *webtest.Server) map[string]int {
	counts := map[string]int{}
	for _, r := range server.Requests("") {
		scheme, _, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		counts[scheme]++
	}
	return counts
}

func TestAStoredPasswordIsNotSentUnaskedOverPlainHTTP(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusForbidden, http.StatusNotFound} {
		server := webtest.Start(t, reply(status, nil))
		for name, config := range storedLogins(t, server.URL) {
			client := newClient(t, config)
			for _, url := range []string{server.URL, strings.Replace(server.URL, "//", "//ann@", 1)} {
				_, err := readAll(t.Context(), client, url)
				if (err == nil) != (status == http.StatusOK) || loginSchemes(server)["Basic"] > 0 {
					t.Fatalf("%s, %d: got %v, and the logins %v", name, status, err, loginSchemes(server))
				}
				if err != nil && name != "the default" && !strings.Contains(err.Error(), "the stored login was not sent") {
					t.Errorf("%s: %v does not say why there was no login", name, err)
				}
			}
		}
	}
}

func TestAStoredPasswordSkipsThePlainSideOfARedirect(t *testing.T) {
	config := netrcConfig(t, "machine 127.0.0.1 login ann password secret")
	config.Policy.AllowDowngrade = true
	secure := webtest.StartTLS(t, requireBasicAuth(v1))
	before, after := webtest.Start(t, redirectTo(secure.URL)), webtest.Start(t, v1)
	client := newClient(t, config)
	wantContent(t, client, before.URL, data)
	wantContent(t, client, webtest.StartTLS(t, requireBasicAuth(redirectTo(after.URL))).URL, data)
	if got := []int{loginSchemes(before)["Basic"], loginSchemes(after)["Basic"], loginSchemes(secure)[""]}; fmt.Sprint(got) != "[0 0 0]" {
		t.Errorf("logins on the two plain servers, and requests without one over TLS: %v", got)
	}
}

func TestAStoredPasswordGoesByDigestIfThatIsOffered(t *testing.T) {
	digest := (&digestAuth{algorithm: "SHA-256"}).guard(v1)
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		digest(prependingChallenge{w}, r)
	})
	for _, config := range storedLogins(t, server.URL) {
		wantContent(t, newClient(t, config), server.URL, data)
	}
	curt := webtest.Start(t, ifAsked("Authorization", reply(http.StatusUnauthorized, nil), digest))
	_, err := readAll(t.Context(), newClient(t, storedLogins(t, curt.URL)["its origin"]), curt.URL)
	wantError(t, err, fs.ErrPermission)
	if n := loginSchemes(server)["Basic"] + loginSchemes(curt)["Basic"]; n > 0 {
		t.Errorf("the password went by Basic %d times", n)
	}
}

// prependingChallenge offers Basic before whatever the handler offers.
type prependingChallenge struct{ http.ResponseWriter }

func (w prependingChallenge) WriteHeader(status int) {
	w.Header()["Www-Authenticate"] = append([]string{`Basic realm="r"`}, w.Header()["Www-Authenticate"]...)
	w.ResponseWriter.WriteHeader(status)
}

func TestABatchIsChallengedOnce(t *testing.T) {
	for name, auth := range map[string]http.HandlerFunc{"Basic": requireBasicAuth(v1), "Digest": (&digestAuth{algorithm: "MD5"}).guard(v1)} {
		server := webtest.Start(t, auth)
		var urls []string
		for i := range 20 {
			urls = append(urls, fmt.Sprintf("%s/%d/%[2]d", server.URL, i))
		}
		client := newClient(t, storedLogins(t, server.URL)["a machine"])
		_, err := tally(client.DownloadAll(t.Context(), jobs(urls...), fetch.WithDir(t.TempDir())))
		if got := loginSchemes(server); err != nil || got[""] != 1 || len(got) != 2 {
			t.Errorf("%s: got %v, and the logins %v", name, err, got)
		}
	}
}

func TestAnUploadOutlastsTheChallenge(t *testing.T) {
	temporary, dir := t.TempDir(), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	long := make([]byte, 5<<20) // more than is kept in memory
	for i := range long {
		long[i] = byte(i % 251)
	}
	server, want := webtest.Start(t, requireBasicAuth(webtest.DAV(dir))), testfile.Tree{}
	for name, config := range storedLogins(t, server.URL) {
		for kind, body := range map[string]io.Reader{"file": bytes.NewReader(long), "pipe": struct{ io.Reader }{bytes.NewReader(long)}} {
			path := strings.ReplaceAll(name, " ", "-") + "/" + kind
			_, err := newClient(t, config).Upload(t.Context(), server.URL+"/"+path, body)
			must(t, err)
			want[path] = string(long)
		}
	}
	want.Check(t, dir)
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestWebDAVTakesAStoredPasswordByDigest(t *testing.T) {
	testenv.Long(t)
	files, dir := testfile.Tree{"a": "1", "sub/b": "2"}, t.TempDir()
	server := webtest.Start(t, (&digestAuth{algorithm: "MD5"}).guard(webtest.DAV(dir)))
	config := storedLogins(t, server.URL)["a machine"]
	config.CacheDir = t.TempDir()
	_, err := tally(newClient(t, config).Sync(t.Context(), files.Write(t, t.TempDir()), server.URL+"/"))
	must(t, err)
	back := t.TempDir()
	_, err = tally(newClient(t, config).Mirror(t.Context(), server.URL+"/", back))
	must(t, err)
	files.Check(t, back)
	must(t, newClient(t, config).Remove(t.Context(), server.URL+"/a"))
	if n := loginSchemes(server)["Basic"]; n > 0 {
		t.Errorf("the password went by Basic %d times", n)
	}
}

func TestARedirectToPlainFTPTriesAnonymousFirst(t *testing.T) {
	files := testfile.Tree{"f": "f"}
	open, private := startFTP(t, files, ftptest.Config{}), startFTP(t, files, ftptest.Config{User: "ann", Password: "secret"})
	client := newClient(t, netrcConfig(t, "machine 127.0.0.1 login ann password secret"))
	wantContent(t, client, webtest.Start(t, redirectTo(open.URL+"f")).URL, []byte("f"))
	wantContent(t, client, webtest.Start(t, redirectTo(private.URL+"f")).URL, []byte("f"))
	if got := fmt.Sprint(open.Commands("USER"), private.Commands("USER")); got != "[USER anonymous] [USER anonymous USER ann]" {
		t.Errorf("got %s", got)
	}
}

func TestASyncDeletesNothingByWhatAnAnonymousVisitorSees(t *testing.T) {
	t.Parallel()
	server := webtest.Start(t, webtest.Folder(testfile.Tree{"public": "1"}.Write(t, t.TempDir())))
	held := testfile.Tree{"public": "1", "private": "2"}
	dir, config := held.Write(t, t.TempDir()), netrcConfig(t, "machine 127.0.0.1 login ann password secret")
	var log strings.Builder
	config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelWarn}))
	_, err := tally(newClient(t, config).Sync(t.Context(), server.URL+"/", dir, fetch.WithDelete()))
	wantError(t, err, fs.ErrPermission)
	held.Check(t, dir)
	if strings.Count(log.String(), "listed without the stored login") != 1 {
		t.Errorf("the log is %q", log.String())
	}
}

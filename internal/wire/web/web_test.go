package web_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const maxAttempts = 3

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newEnv() *schemes.Env {
	jar, _ := cookiejar.New(nil) // it has no failure
	return &schemes.Env{
		Dial: new(net.Dialer).DialContext,
		Connect: func(ctx context.Context, _ *uri.URL, address string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address)
		},
		Proxy: func(*uri.URL) *url.URL { return nil },
		TLS:   new(tls.Config), Jar: jar, Logger: slog.New(slog.DiscardHandler),
		Connections: 2, ConnectTimeout: time.Minute, StallTimeout: time.Minute,
	}
}

// get reads store://bucket/key, which is at /bucket/key on server.
func get(t *testing.T, env *schemes.Env, server *webtest.Server, req *schemes.Request, m web.Message) (_ *schemes.Response, err error) {
	m.URL, err = uri.Parse(server.URL + "/bucket/key?view=public")
	must(t, err)
	client := web.New(env, "test")
	t.Cleanup(client.Close)
	return client.Get(t.Context(), req, m)
}

// newRequest asks for one key, with a budget of maxAttempts.
func newRequest(t *testing.T) *schemes.Request {
	u, err := uri.Parse("store://bucket/key")
	must(t, err)
	failures := 0
	retry := func(err error) (time.Duration, bool) {
		failures++
		_, transient := errors.AsType[*schemes.TransientError](err)
		return 0, transient && failures < maxAttempts
	}
	return &schemes.Request{URL: u, Retry: retry, Alive: func() {}}
}

func refusing(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "seen", Value: "1"})
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestTheMessagesURLIsAsked(t *testing.T) {
	server := webtest.Start(t, webtest.Content([]byte("0123456789"), `"1"`))
	env := newEnv()
	env.Proxy = func(u *uri.URL) *url.URL {
		if u.Scheme() != "http" {
			t.Errorf("the proxy was chosen for %s", u)
		}
		return nil
	}
	req := newRequest(t)
	req.Offset, req.Length = 2, 3
	resp, err := get(t, env, server, req, web.Message{})
	must(t, err)
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	must(t, err)
	if string(got) != "234" || resp.Offset != 2 || resp.Info.Size != 10 {
		t.Errorf("got %q in %+v", got, resp)
	}
	for _, r := range server.Requests("") {
		if r.URL.Path != "/bucket/key" {
			t.Errorf("%s went to %s", r.Method, r.URL)
		}
	}
}

func TestRedirectIsResolvedAgainstTheURLThatWasAsked(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "moved")
		w.WriteHeader(http.StatusFound)
	})
	_, err := get(t, newEnv(), server, newRequest(t), web.Message{})
	redirect, ok := errors.AsType[*schemes.RedirectError](err)
	if !ok || redirect.Location.String() != server.URL+"/bucket/moved" {
		t.Errorf("got %v", err)
	}
}

func TestEachAttemptIsSignedAfresh(t *testing.T) {
	server := webtest.Start(t, refusing(http.StatusServiceUnavailable, ""))
	signed := 0
	m := web.Message{Sign: func(r *http.Request) error {
		signed++
		r.Header.Add("Signature", fmt.Sprint(signed, " ", r.Header.Get("Range")))
		r.URL.RawQuery = fmt.Sprint("n=", signed)
		return nil
	}}
	req := newRequest(t)
	req.Offset = 5
	if _, err := get(t, newEnv(), server, req, m); err == nil {
		t.Error("a 503 passed for success")
	}
	var got []string
	for _, r := range server.Requests("") {
		got = append(got, fmt.Sprint(r.URL.RawQuery, r.Header["Signature"], r.Header["Cookie"]))
	}
	want := []string{"n=1[1 bytes=5-] []", "n=2[2 bytes=5-] [seen=1]", "n=3[3 bytes=5-] [seen=1]"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}

func TestNothingIsSentUnsigned(t *testing.T) {
	errExpired := errors.New("the key has expired")
	for good := range 2 {
		server := webtest.Start(t, refusing(http.StatusServiceUnavailable, ""))
		_, err := get(t, newEnv(), server, newRequest(t), web.Message{Sign: func(*http.Request) error {
			if len(server.Requests("")) == good {
				return errExpired
			}
			return nil
		}})
		if !errors.Is(err, errExpired) || len(server.Requests("")) != good {
			t.Errorf("got %v after %d requests; want %d", err, len(server.Requests("")), good)
		}
	}
}

func TestErrorBodyDecidesTheErrorAndTheRetry(t *testing.T) {
	readError := func(_ *http.Response, body []byte, standard error) error {
		switch {
		case string(body) == "SlowDown":
			return &schemes.TransientError{Err: standard}
		case string(body) == "Archived":
			return errors.New("archived")
		case len(body) > 1000:
			return fmt.Errorf("%d bytes", len(body))
		}
		return nil
	}
	for name, c := range map[string]struct {
		status     int
		body, want string
		requests   int
	}{
		"made transient": {http.StatusBadRequest, "SlowDown", "400 Bad Request", maxAttempts},
		"made final":     {http.StatusInternalServerError, "Archived", "archived", 1},
		"left alone":     {http.StatusNotFound, "?", "404 Not Found: ?", 1},
		"cut short":      {http.StatusForbidden, strings.Repeat("x", 1<<20), "65536 bytes", 1},
	} {
		t.Run(name, func(t *testing.T) {
			server := webtest.Start(t, refusing(c.status, c.body))
			_, err := get(t, newEnv(), server, newRequest(t), web.Message{ReadError: readError})
			if err == nil || err.Error() != c.want || len(server.Requests("")) != c.requests {
				t.Errorf("got %v after %d requests", err, len(server.Requests("")))
			}
		})
	}
}

func TestEchoedSignatureIsInNoErrorOrLog(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		echo := r.Header.Get("Authorization") + " " + r.URL.RawQuery
		w.Header().Set("Server", echo)
		http.Error(w, "Denied "+echo, http.StatusForbidden)
	})
	var log bytes.Buffer
	env := newEnv()
	env.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	_, err := get(t, env, server, newRequest(t), web.Message{
		Sign: func(r *http.Request) error {
			r.Header.Set("Authorization", "Bearer secret-one")
			r.URL.RawQuery += "&sig=secret-two"
			return nil
		},
		ReadError: func(_ *http.Response, body []byte, standard error) error {
			return fmt.Errorf("%w: %s", standard, body)
		},
	})
	if !errors.Is(err, fs.ErrPermission) || !strings.Contains(err.Error(), "Denied *** view=public") {
		t.Fatalf("got %v", err)
	}
	if shown := err.Error() + log.String(); strings.Contains(shown, "secret-") {
		t.Errorf("a secret is in %s", shown)
	}
}

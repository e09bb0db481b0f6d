package fetch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cookiejar"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/uri"
)

func webClient(t *testing.T, config fetch.Config) *fetch.Client {
	t.Helper()
	config.Proxy, config.RetryWait = "direct", time.Millisecond
	client, err := fetch.New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func wantText(t *testing.T, client *fetch.Client, url, want string, options ...fetch.Option) {
	t.Helper()
	got, err := readWhole(t, client, url, options...)
	if err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

// sessions answers with the cookies that it got, and sets one for the login.
func sessions(w http.ResponseWriter, r *http.Request) {
	if login := r.Header.Get("Authorization"); login != "" {
		w.Header().Set("Set-Cookie", "session="+login)
	}
	_, _ = io.WriteString(w, r.Header.Get("Cookie"))
}

func echoing(field string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, strings.Join(r.Header[field], ","))
	}
}

func redirectingTo(url string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, url+r.URL.Path, http.StatusFound) }
}

func sentValues(server *webtest.Server, method, field string) (values []string) {
	for _, r := range server.Requests(method) {
		values = append(values, r.Header.Get(field))
	}
	return values
}

func constant(token string) fetch.Authorizer {
	return func(context.Context, *uri.URL, error) (http.Header, error) {
		return http.Header{"authorization": {token}}, nil
	}
}

// counting gives token-1, token-2 and so on.
func counting() fetch.Authorizer {
	var n atomic.Int32
	return func(context.Context, *uri.URL, error) (http.Header, error) {
		return http.Header{"Authorization": {fmt.Sprint("token-", n.Add(1))}}, nil
	}
}

func TestJarsKeepTenantsApart(t *testing.T) {
	server := webtest.Start(t, sessions)
	shared, _ := fetch.ReadCookies(strings.NewReader("127.0.0.1\tFALSE\t/\tFALSE\t0\tshared\t1\n"))
	client := webClient(t, fetch.Config{Jar: shared})
	ann, _ := cookiejar.New(nil)
	login := fetch.WithHeader("Authorization", "ann")

	wantText(t, client, server.URL, "", fetch.WithJar(ann), login)
	wantText(t, client, server.URL, "session=ann", fetch.WithJar(ann))
	wantText(t, client, server.URL, "shared=1", login)
	wantText(t, client, server.URL, "shared=1")
	for range 2 {
		wantText(t, client, server.URL, "own=1", fetch.WithJar(nil), login, fetch.WithHeader("Cookie", "own=1"))
	}
}

func TestAnAuthorizersCookiesLastForItsCall(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/login" {
			w.Header().Set("Set-Cookie", "session="+r.Header.Get("Authorization"))
			http.Redirect(w, r, "/", http.StatusFound)
			return
		}
		_, _ = io.WriteString(w, r.Header.Get("Cookie"))
	})
	client, rotating := webClient(t, fetch.Config{}), fetch.WithAuthorizer("", counting())
	wantText(t, client, server.URL+"/login", "session=token-1", rotating)
	wantText(t, client, server.URL, "", rotating)
	wantText(t, client, server.URL, "")
}

func TestTheAuthorizerIsAskedBeforeEveryRequest(t *testing.T) {
	content, requests := []byte(strings.Repeat("x", 1000)), new(atomic.Int32)
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusInternalServerError)
		case 2:
			webtest.Content(content, `"1"`)(webtest.Cut(w, 100), r)
		case 3:
			w.WriteHeader(http.StatusUnauthorized)
		default:
			webtest.Content(content, `"1"`)(w, r)
		}
	})
	var refusals []bool
	next := counting()
	wantText(t, webClient(t, fetch.Config{}), server.URL, string(content), fetch.WithHeader("Authorization", "stale"),
		fetch.WithAuthorizer("", func(ctx context.Context, u *uri.URL, refused error) (http.Header, error) {
			refusals = append(refusals, errors.Is(refused, fs.ErrPermission))
			return next(ctx, u, refused)
		}))
	sent := sentValues(server, http.MethodGet, "Authorization")
	if !slices.Equal(sent, []string{"token-1", "token-2", "token-3", "token-4"}) || !slices.Equal(refusals[:4], []bool{false, false, false, true}) {
		t.Errorf("sent %q, after the refusals %v", sent, refusals)
	}
}

func TestARefusedTokenIsRenewedOnce(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Authorization") != "token-2" || r.Method == http.MethodPut && string(body) != "piped" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	client := webClient(t, fetch.Config{})
	if _, err := client.Upload(t.Context(), server.URL+"/a", io.MultiReader(strings.NewReader("piped")), fetch.WithAuthorizer("", counting())); err != nil {
		t.Error(err)
	}
	_, err := client.Open(t.Context(), server.URL, fetch.WithAuthorizer("", constant("wrong")))
	if gets := len(server.Requests(http.MethodGet)); !errors.Is(err, fs.ErrPermission) || gets != 2 {
		t.Errorf("got %v, after %d requests", err, gets)
	}
}

func TestEachAuthorizerKeepsToItsOrigin(t *testing.T) {
	far := webtest.Start(t, echoing("Authorization"))
	near := webtest.Start(t, redirectingTo(far.URL))
	client, own := webClient(t, fetch.Config{}), fetch.WithAuthorizer("", constant("near"))
	wantText(t, client, near.URL, "", own)
	wantText(t, client, near.URL, "far", fetch.WithAuthorizer(strings.ToUpper(far.URL)+"/", constant("far")), own)
	if sent := sentValues(near, http.MethodGet, "Authorization"); !slices.Equal(sent, []string{"near", "near"}) {
		t.Errorf("sent %q", sent)
	}
}

func TestACopyLogsInOnBothSides(t *testing.T) {
	source := webtest.Start(t, echoing("Authorization"))
	var stored atomic.Pointer[string]
	target := webtest.Start(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPut {
			stored.Store(new(string(body) + " to " + r.Header.Get("Authorization") + r.Header.Get("X-Trace")))
		}
	})
	client, own := webClient(t, fetch.Config{}), fetch.WithAuthorizer("", constant("target"))
	for want, option := range map[string]fetch.Option{
		"source to target": fetch.WithAuthorizer(source.URL, constant("source")),
		" to target7":      fetch.WithPublicHeader("X-Trace", "7"),
	} {
		_, err := client.Copy(t.Context(), source.URL+"/a", target.URL+"/a", option, own)
		if err != nil || *stored.Load() != want {
			t.Errorf("got %q, %v; want %q", *stored.Load(), err, want)
		}
	}
}

func TestAnAuthorizersFailureIsFinal(t *testing.T) {
	server, asked := webtest.Start(t, sessions), 0
	down := fmt.Errorf("no token: %w", io.ErrUnexpectedEOF)
	_, err := webClient(t, fetch.Config{}).Open(t.Context(), server.URL, fetch.WithAuthorizer("", func(context.Context, *uri.URL, error) (http.Header, error) {
		asked++
		return nil, down
	}))
	if !errors.Is(err, down) || asked != 1 || len(server.Requests(http.MethodGet)) > 0 {
		t.Errorf("got %v, after asking %d times", err, asked)
	}
}

func TestAnAuthorizersValuesAreMasked(t *testing.T) {
	const token = "Bearer s3cr3t-t0ken"
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", "http://127.0.0.1:bad/"+strings.TrimPrefix(token, "Bearer "))
		if r.URL.Path == "/data.zip" {
			_, _ = io.WriteString(w, "<!DOCTYPE html><title>Expired: "+token+"</title>")
			return
		}
		w.WriteHeader(http.StatusFound)
	})
	for _, path := range []string{"/data.zip", "/moved"} {
		_, err := webClient(t, fetch.Config{}).Open(t.Context(), server.URL+path, fetch.WithAuthorizer("", constant(token)))
		if err == nil || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestAPublicHeaderGoesToEveryHop(t *testing.T) {
	far := webtest.Start(t, echoing("X-Locale"))
	near := webtest.Start(t, redirectingTo(far.URL))
	client, public, private := webClient(t, fetch.Config{}), fetch.WithPublicHeader("x-locale", "de"), fetch.WithHeader("X-Locale", "fr")
	wantText(t, client, near.URL, "de", public, private)
	wantText(t, client, far.URL, "fr", public, private)
	wantText(t, client, near.URL, "", private)
}

func TestInvalidLoginOptionsAreRefused(t *testing.T) {
	server := webtest.Start(t, sessions)
	for name, option := range map[string]fetch.Option{
		"a public login":       fetch.WithPublicHeader("authorization", "x"),
		"a public cookie":      fetch.WithPublicHeader("COOKIE", "x"),
		"a public range":       fetch.WithPublicHeader("Range", "bytes=1-"),
		"two public lines":     fetch.WithPublicHeader("X", "a\r\nb"),
		"no authorizer":        fetch.WithAuthorizer("", nil),
		"a bare host":          fetch.WithAuthorizer("example.org", constant("x")),
		"an origin and a path": fetch.WithAuthorizer(server.URL+"/api", constant("x")),
		"a token of two lines": fetch.WithAuthorizer("", constant("a\nb")),
	} {
		_, err := webClient(t, fetch.Config{}).Open(t.Context(), server.URL, option)
		if !errors.Is(err, fs.ErrInvalid) || len(server.Requests(http.MethodGet)) > 0 {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAnAuthorizersFailureSaysNothingOfTheResource(t *testing.T) {
	server, client := webtest.Start(t, http.NotFound), webClient(t, fetch.Config{})
	_, noToken := client.Open(t.Context(), server.URL+"/token")
	for kind, cause := range map[error]error{fs.ErrNotExist: noToken, fetch.ErrChanged: fmt.Errorf("%w", fetch.ErrChanged)} {
		asked := 0
		failing := fetch.WithAuthorizer("", func(context.Context, *uri.URL, error) (http.Header, error) {
			asked++
			return nil, cause
		})
		_, err := client.Download(t.Context(), server.URL+"/a", filepath.Join(t.TempDir(), "a"), failing)
		own, _ := errors.AsType[*fetch.Error](err)
		if own == nil || own.URL != server.URL+"/a" || errors.Is(err, kind) || !errors.Is(err, cause) || asked != 1 {
			t.Errorf("got %#v, after asking %d times", err, asked)
		}
	}
}

func TestTheAuthorizerHearsOfARefusalThatCannotBeMadeGood(t *testing.T) {
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusUnauthorized)
	})
	var heard error
	listening := fetch.WithAuthorizer("", func(_ context.Context, _ *uri.URL, refused error) (http.Header, error) {
		heard = refused
		return nil, nil
	})
	pipe := io.MultiReader(strings.NewReader(strings.Repeat("x", 8<<20)))
	_, err := webClient(t, fetch.Config{}).Upload(t.Context(), server.URL+"/a", pipe, listening)
	if !errors.Is(err, fs.ErrPermission) || !errors.Is(heard, fs.ErrPermission) {
		t.Errorf("got %v, and the authorizer heard %v", err, heard)
	}
}

func TestAnAuthorizersValuesAreMaskedAfterARedirect(t *testing.T) {
	far := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) { http.Error(w, r.URL.Path, http.StatusForbidden) })
	near := webtest.Start(t, redirectingTo(far.URL+"/s3cr3t-t0ken"))
	var body []byte
	replies := fetch.WithReplies(func(r fetch.Reply) { body = r.Body })
	_, err := webClient(t, fetch.Config{}).Open(t.Context(), near.URL, fetch.WithAuthorizer("", constant("s3cr3t-t0ken")), replies)
	if err == nil || string(body) != "/***/\n" {
		t.Errorf("got %q, %v", body, err)
	}
}

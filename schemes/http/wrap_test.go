package http_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	fetchhttp "github.com/fetch/fetch/schemes/http"
)

// wrapper is a transport that is given the one below it with each request.
type wrapper func(next http.RoundTripper, r *http.Request) (*http.Response, error)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func clientWith(t *testing.T, policy fetch.Policy, w wrapper) *fetch.Client {
	t.Helper()
	registry := fetch.NewRegistry()
	factory := fetchhttp.Config{}.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) { return w(next, r) })
	})
	registerErr := errors.Join(registry.Register("http", factory), registry.Register("https", factory))
	client, err := fetch.New(fetch.Config{Registry: registry, Policy: policy, Proxy: "direct", RetryWait: time.Millisecond, TLS: testcert.Get().Client()})
	if err := errors.Join(registerErr, err); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func read(ctx context.Context, client *fetch.Client, url string) (string, error) {
	r, err := client.Open(ctx, url)
	if err != nil {
		return "", err
	}
	defer r.Close()
	text, err := io.ReadAll(r)
	return string(text), err
}

type callKey struct{}

func TestAWrapperSeesEveryRequestInItsCallsContext(t *testing.T) {
	var fault sync.Once
	folder := webtest.Folder(testfile.Tree{"pub/a": "text"}.Write(t, t.TempDir()))
	server := webtest.StartTLS(t, func(w http.ResponseWriter, r *http.Request) {
		handler := folder
		switch {
		case r.Method == http.MethodPut:
			handler = func(http.ResponseWriter, *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }
		case r.URL.Path == "/old":
			handler = http.RedirectHandler("/pub/a", http.StatusFound).ServeHTTP
		}
		fault.Do(func() { handler = func(http.ResponseWriter, *http.Request) { w.WriteHeader(http.StatusBadGateway) } })
		handler(w, r)
	})
	var seen []string
	client := clientWith(t, fetch.Policy{}, func(next http.RoundTripper, r *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(r.Clone(context.WithValue(r.Context(), callKey{}, "a span")))
		if err == nil {
			seen = append(seen, fmt.Sprint(r.Context().Value(callKey{}), " ", r.Method, " ", r.URL.Path, " ", resp.StatusCode, resp.Header.Get("Location")))
		}
		return resp, err
	})
	ctx := context.WithValue(t.Context(), callKey{}, "call")
	_, readErr := read(ctx, client, server.URL+"/old")
	_, statErr := client.Stat(ctx, server.URL+"/pub/a")
	_, uploadErr := client.Upload(ctx, server.URL+"/b", strings.NewReader("b"))
	errs := []error{readErr, statErr, uploadErr}
	for _, err := range client.List(ctx, server.URL+"/pub/") {
		errs = append(errs, err)
	}
	want := []string{"call GET /old 502", "call GET /old 302/pub/a", "call GET /pub/a 200", "call HEAD /pub/a 200", "call PUT /b 200",
		"call HEAD /b 404", "call PROPFIND /b 404", "call PROPFIND / 200", "call GET /pub/ 200", "call PROPFIND /pub/ 200", "call HEAD /pub/a 200"}
	if err := errors.Join(errs...); err != nil || !slices.Equal(seen, want) {
		t.Errorf("got %q, %v", seen, err)
	}
}

func TestAWrapperMayAnswerOrAskElsewhere(t *testing.T) {
	other := webtest.StartTLS(t, webtest.Content([]byte("text"), ""))
	otherURL, _ := url.Parse(other.URL)
	elsewhere := map[string]wrapper{
		"another server": func(next http.RoundTripper, r *http.Request) (*http.Response, error) {
			r = r.Clone(r.Context())
			r.URL = otherURL
			return next.RoundTrip(r)
		},
		"its own request": func(next http.RoundTripper, _ *http.Request) (*http.Response, error) {
			return (&http.Client{Transport: next}).Get(other.URL)
		},
	}
	for name, w := range elsewhere {
		if got, err := read(t.Context(), clientWith(t, fetch.Policy{}, w), "http://site.test/a"); got != "text" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
		if _, err := read(t.Context(), clientWith(t, fetch.Untrusted(), w), "http://site.test/a"); !errors.Is(err, fetch.ErrBlocked) {
			t.Errorf("%s, past the policy: got %v", name, err)
		}
	}
	client := clientWith(t, fetch.Policy{}, func(http.RoundTripper, *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("text"))}, nil
	})
	if got, err := read(t.Context(), client, "http://site.test/a"); got != "text" {
		t.Errorf("its own response: got %q, %v", got, err)
	}
}

func TestAWrappersMistakesAreNamed(t *testing.T) {
	client := clientWith(t, fetch.Policy{}, func(http.RoundTripper, *http.Request) (*http.Response, error) { return nil, nil })
	if _, err := read(t.Context(), client, "http://site.test/"); err == nil || !strings.HasSuffix(err.Error(), "neither a response nor an error") {
		t.Errorf("got %v", err)
	}
	registry := fetch.NewRegistry()
	err := registry.Register("http", fetchhttp.Config{}.Wrap(func(http.RoundTripper) http.RoundTripper { return nil }))
	if _, newErr := fetch.New(fetch.Config{Registry: registry}); err != nil || !errors.Is(newErr, fs.ErrInvalid) {
		t.Errorf("got %v and %v", err, newErr)
	}
}

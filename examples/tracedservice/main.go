// Command tracedservice relays files from an upstream server to its tenants, on one
// client. Each tenant has its own token and cookies, and each request upstream
// is logged with the id of the request that caused it.
//
//	go run ./examples/tracedservice https://example.org &
//	fetch cat -H 'Tenant: ann' -H 'Request-Id: 7' localhost:8080/index.html
package main

import (
	"errors"
	"io/fs"
	"log"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/fetch/fetch"
	fetchhttp "github.com/fetch/fetch/schemes/http"
	"github.com/fetch/fetch/uri"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: tracedservice UPSTREAM")
	}
	s, err := newService(os.Args[1], slog.NewTextHandler(os.Stderr, nil))
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe("localhost:8080", s))
}

type service struct {
	client   *fetch.Client
	upstream *uri.URL
	tenants  map[string]*tenant
}

func newService(upstream string, records slog.Handler) (*service, error) {
	u, err := uri.Parse(upstream)
	if err != nil {
		return nil, err
	}
	logger := slog.New(tracedHandler{records})
	traced := fetchhttp.Config{}.Wrap(func(next http.RoundTripper) http.RoundTripper { return tracedTransport{next, logger} })
	registry := new(fetch.Registry)
	if err := errors.Join(registry.Register("http", traced), registry.Register("https", traced)); err != nil {
		return nil, err
	}
	client, err := fetch.New(fetch.Config{Registry: registry, Logger: logger, Attempts: 2})
	tenants := map[string]*tenant{"ann": newTenant("ann"), "bob": newTenant("bob")}
	return &service{client, u, tenants}, err
}

// ServeHTTP believes the Tenant header, as a service behind a gateway would.
func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	t, known := s.tenants[r.Header.Get("Tenant")]
	if !known {
		http.Error(w, "unknown tenant", http.StatusForbidden)
		return
	}
	ctx := withRequestID(r.Context(), r.Header.Get("Request-Id"))
	source := s.upstream.Join(strings.Split(strings.TrimPrefix(r.URL.Path, "/"), "/")...)
	file, err := s.client.Open(ctx, source.String(), fetch.WithJar(t.jar), fetch.WithAuthorizer("", t.authorize), fetch.WithQueue())
	if err != nil {
		refuse(w, err)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", file.Info().MediaType)
	if _, err := file.WriteTo(w); err != nil {
		panic(http.ErrAbortHandler) // or the part would pass for the whole
	}
}

// refuse shows the error as it is, since that holds no secret.
func refuse(w http.ResponseWriter, err error) {
	after, retryable := fetch.Retryable(err)
	switch {
	case retryable:
		w.Header().Set("Retry-After", strconv.Itoa(int(after.Seconds())))
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	case errors.Is(err, fs.ErrNotExist):
		http.Error(w, err.Error(), http.StatusNotFound)
	default:
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}

// Package mockstore holds what the mocks of object stores, and their tests, have in common.
package mockstore

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Fault answers a request instead of the store. It may pass it on to store.
type Fault func(w http.ResponseWriter, r *http.Request, store http.Handler)

// Server records each request, and lets a test come between it and the store.
type Server struct {
	URL string

	mu       sync.Mutex
	fault    Fault
	requests []*http.Request
}

// Start serves store on loopback until t ends. A request whose body is cut does not reach it.
func Start(t testing.TB, store http.HandlerFunc) *Server {
	s := new(Server)
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		if fault := s.record(r); fault != nil {
			fault(w, WithBody(r, body), store)
			return
		}
		store(w, WithBody(r, body))
	}))
	t.Cleanup(listening.Close)
	s.URL = listening.URL
	return s
}

func (s *Server) record(r *http.Request) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.Clone(context.Background()))
	return s.fault
}

// Inject gives all later requests to fault, or to the store if it is nil.
func (s *Server) Inject(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// InjectAt gives fault only the nth of the later requests that match pattern, counting from 1.
func (s *Server) InjectAt(n int64, pattern string, fault Fault) {
	var count atomic.Int64
	s.Inject(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if Matches(r, pattern) && count.Add(1) == n {
			fault(w, r, store)
			return
		}
		store.ServeHTTP(w, r)
	})
}

// Requests returns those so far that match pattern.
func (s *Server) Requests(pattern string) []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *http.Request) bool { return !Matches(r, pattern) })
}

// Matches reports that pattern is a part of "METHOD /path?query".
func Matches(r *http.Request, pattern string) bool {
	return strings.Contains(r.Method+" "+r.RequestURI, pattern)
}

// WithBody returns r with another body.
func WithBody(r *http.Request, body []byte) *http.Request {
	changed := *r
	changed.Body = io.NopCloser(bytes.NewReader(body))
	return &changed
}

// Body reads that of a request which came through a [Server], and so is in memory.
func Body(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body)
	return body
}

// Page returns two of the sorted keys and folders that follow token, and the token for the rest.
func Page(keys []string, prefix, delimiter, token string) (page []string, next string) {
	for _, key := range keys {
		name, isBelow := strings.CutPrefix(key, prefix)
		if folder, _, isNested := strings.Cut(name, "/"); isNested && delimiter == "/" {
			key = prefix + folder + "/"
		}
		if isBelow && key > token && !slices.Contains(page, key) {
			page = append(page, key)
		}
	}
	if len(page) > 2 {
		return page[:2], page[1]
	}
	return page, ""
}

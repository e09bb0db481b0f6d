// Package webtest has the HTTP servers and handlers that tests share.
package webtest

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fetch/fetch/internal/testkit/memnet"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// Server notes the requests that it gets.
type Server struct {
	*httptest.Server

	// mu guards requests.
	mu       sync.Mutex
	requests []*http.Request
}

// Start serves plain HTTP until t ends.
func Start(t testing.TB, handler http.HandlerFunc) *Server { return StartOn(t, nil, handler) }

// StartOn is [Start] on a network in memory, or on loopback if that is nil.
func StartOn(t testing.TB, network *memnet.Network, handler http.HandlerFunc) *Server {
	s := unstarted(t, network, handler)
	s.Start()
	return s
}

// StartTLS serves HTTP/2 and HTTP/1.1 with package testcert's certificate.
func StartTLS(t testing.TB, handler http.HandlerFunc) *Server { return StartTLSOn(t, nil, handler) }

// StartTLSOn is [StartTLS] on a network in memory, or on loopback if that is nil.
func StartTLSOn(t testing.TB, network *memnet.Network, handler http.HandlerFunc) *Server {
	s := unstarted(t, network, handler)
	s.EnableHTTP2, s.TLS = true, testcert.Get().Server()
	s.TLS.NextProtos = []string{"h2", "http/1.1"}
	s.StartTLS()
	return s
}

// StartMutualTLS serves only clients that present package testcert's certificate.
func StartMutualTLS(t testing.TB, handler http.HandlerFunc) *Server {
	s := unstarted(t, nil, handler)
	s.TLS = testcert.Get().Server()
	s.TLS.ClientAuth, s.TLS.ClientCAs = tls.RequireAndVerifyClientCert, testcert.Get().Client().RootCAs
	s.StartTLS()
	return s
}

func unstarted(t testing.TB, network *memnet.Network, handler http.HandlerFunc) *Server {
	listener, err := network.Listen()
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{Server: &httptest.Server{Listener: listener, Config: new(http.Server)}}
	s.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Clone(r.Context()))
		s.mu.Unlock()
		handler(w, r)
	})
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

// Requests returns the requests so far with that method, or all for "".
func (s *Server) Requests(method string) []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *http.Request) bool { return method != "" && r.Method != method })
}

// Content serves bytes with ranges, an old time and, unless it is empty, an ETag.
func Content(content []byte, etag string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if etag != "" {
			w.Header().Set("Etag", etag)
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", testfile.Old, bytes.NewReader(content))
	}
}

// Folder serves a folder with index pages, and takes PUT requests.
func Folder(dir string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPut {
			http.FileServer(http.Dir(dir)).ServeHTTP(w, r)
			return
		}
		if err := save(filepath.Join(dir, filepath.Clean(r.URL.Path)), r.Body); err != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	}
}

// save writes body to path, but only once all of it has arrived.
func save(path string, body io.Reader) error {
	content, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

// Cut lets n bytes of a body through, and then drops the connection.
func Cut(w http.ResponseWriter, n int) http.ResponseWriter {
	return After(w, n, func() { panic(http.ErrAbortHandler) })
}

// Stall lets n bytes of a body through, and then waits for the client to leave.
func Stall(w http.ResponseWriter, r *http.Request, n int) http.ResponseWriter {
	return After(w, n, func() {
		select {
		case <-r.Context().Done():
		case <-time.After(time.Minute):
		}
		panic(http.ErrAbortHandler)
	})
}

// After calls then once n bytes of a longer body have been sent.
func After(w http.ResponseWriter, n int, then func()) http.ResponseWriter {
	return &interrupted{w, n, then}
}

type interrupted struct {
	http.ResponseWriter
	left int
	then func()
}

func (w *interrupted) Write(p []byte) (n int, err error) {
	if w.then != nil && len(p) > w.left {
		n, _ = w.ResponseWriter.Write(p[:w.left])
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		w.then()
		w.then = nil
	}
	more, err := w.ResponseWriter.Write(p[n:])
	w.left -= more
	return n + more, err
}

func (w *interrupted) Unwrap() http.ResponseWriter { return w.ResponseWriter }

package main

import (
	"bufio"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"

	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/schemes/file"
)

const hello = "Hello from a file\n"

// servers offer one file on loopback.
type servers struct {
	urls  []string
	trust *tls.Config
	stops []func()
}

func startServers() (*servers, error) {
	dir, err := os.MkdirTemp("", "tour")
	if err != nil {
		return nil, err
	}
	s := &servers{trust: testcert.Get().Client(), stops: []func(){func() { os.RemoveAll(dir) }}}
	for _, start := range []func(dir string) error{s.writeFile, s.serveHTTP, s.serveFTP, s.serveGopher} {
		if err := start(dir); err != nil {
			s.stop()
			return nil, err
		}
	}
	return s, nil
}

func (s *servers) stop() {
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
}

func (s *servers) writeFile(dir string) error {
	path := filepath.Join(dir, "hello.txt")
	u, err := file.URL(path)
	if err != nil {
		return err
	}
	s.urls = append(s.urls, u.String())
	return os.WriteFile(path, []byte(hello), 0o644)
}

func (s *servers) serveHTTP(dir string) error {
	files := http.FileServer(http.Dir(dir))
	plain, secure := httptest.NewServer(files), httptest.NewUnstartedServer(files)
	secure.TLS = testcert.Get().Server()
	secure.StartTLS()
	s.urls, s.stops = append(s.urls, plain.URL+"/hello.txt", secure.URL+"/hello.txt"), append(s.stops, plain.Close, secure.Close)
	return nil
}

func (s *servers) serveFTP(dir string) error {
	for _, scheme := range []string{"ftp", "ftpes", "ftps"} {
		server, err := ftptest.Start(ftptest.Config{Root: dir, User: "ann", Password: "p@ss", Implicit: scheme == "ftps"})
		if err != nil {
			return err
		}
		s.urls, s.stops = append(s.urls, scheme+"://ann:p%40ss@"+server.Addr+"/hello.txt"), append(s.stops, server.Close)
	}
	return nil
}

func (s *servers) serveGopher(string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	s.urls, s.stops = append(s.urls, "gopher://"+listener.Addr().String()+"/0/hello.txt"), append(s.stops, func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = bufio.NewReader(conn).ReadString('\n')
			_, _ = io.WriteString(conn, hello)
		}
	}()
	return nil
}

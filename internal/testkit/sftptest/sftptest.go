// Package sftptest is an SFTP server for tests, on loopback.
package sftptest

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// Server lets in the user "ann", by the password "secret" or by her key.
type Server struct {
	// Addr is the host and port.
	Addr string
	// Dir is a client's SSH folder, with known_hosts and the key "key".
	Dir string
	// Key is ann's private key.
	Key ed25519.PrivateKey

	gateway Gateway

	// mu guards the fields below.
	mu     sync.Mutex
	events []string
	conns  []net.Conn
}

// Start serves the whole file system, with home as the home folder, until t ends.
func Start(t testing.TB, home string) *Server {
	t.Helper()
	return Gateway{}.Start(t, home)
}

// Start starts a server that behaves as g says.
func (g Gateway) Start(t testing.TB, home string) *Server {
	t.Helper()
	listener, err := g.Network.Listen()
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{gateway: g, Addr: listener.Addr().String(), Dir: t.TempDir(), Key: ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))}
	config, err := s.configure()
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				s.DropSessions()
				return
			}
			s.mu.Lock()
			s.conns = append(s.conns, conn)
			s.mu.Unlock()
			running.Go(func() { s.serve(conn, config, home) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	return s
}

// DropSessions closes every connection.
func (s *Server) DropSessions() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, conn := range s.conns {
		conn.Close()
	}
}

// Events returns "password" for each one tried, and "forward host:port" for each jump.
func (s *Server) Events() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.events)
}

func (s *Server) note(event string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
}

func (s *Server) configure() (*ssh.ServerConfig, error) {
	host, hostErr := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	ann, annErr := ssh.NewSignerFromKey(s.Key)
	block, keyErr := ssh.MarshalPrivateKey(s.Key, "")
	if err := errors.Join(hostErr, annErr, keyErr); err != nil {
		return nil, err
	}
	admit := func(conn ssh.ConnMetadata, ok bool) (*ssh.Permissions, error) {
		if !ok || conn.User() != "ann" {
			return nil, errors.New("refused")
		}
		return &ssh.Permissions{}, nil
	}
	config := &ssh.ServerConfig{
		PasswordCallback: func(conn ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			s.note("password")
			return admit(conn, string(password) == "secret")
		},
		PublicKeyCallback: func(conn ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return admit(conn, bytes.Equal(key.Marshal(), ann.PublicKey().Marshal()))
		},
	}
	config.AddHostKey(host)
	if s.gateway.Configure != nil {
		s.gateway.Configure(config)
	}
	return config, errors.Join(
		os.WriteFile(filepath.Join(s.Dir, "key"), pem.EncodeToMemory(block), 0o600),
		os.WriteFile(filepath.Join(s.Dir, "known_hosts"), []byte(knownhosts.Line([]string{s.Addr}, host.PublicKey())+"\n"), 0o600))
}

func keepAlive(conn ssh.Conn, every time.Duration) {
	for range time.Tick(every) {
		if _, _, err := conn.SendRequest("keepalive@openssh.com", true, nil); err != nil {
			return
		}
	}
}

func (s *Server) serve(conn net.Conn, config *ssh.ServerConfig, home string) {
	defer conn.Close()
	secure, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	if s.gateway.KeepAlive > 0 {
		go keepAlive(secure, s.gateway.KeepAlive)
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		if offered.ChannelType() == "direct-tcpip" {
			s.forward(offered)
			continue
		}
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		go func() {
			for request := range requests {
				_ = request.Reply(request.Type == "subsystem", nil)
			}
		}()
		if server, err := sftp.NewServer(&filter{Gateway: s.gateway, ReadWriteCloser: channel}, sftp.WithServerWorkingDirectory(home)); err == nil {
			_ = server.Serve()
		}
		channel.Close()
	}
}

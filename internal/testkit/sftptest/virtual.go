package sftptest

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"net"
	"sync"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
)

// Virtual makes the handlers of one connection, which hangUp drops. A file whose
// size is negative is described without one.
type Virtual func(hangUp func()) sftp.Handlers

// Start serves the handlers instead of a file system, until t ends.
func (v Virtual) Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{Dir: t.TempDir(), Key: ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		running.Wait()
	})
	s.Addr = listener.Addr().String()
	config, err := s.configure()
	if err != nil {
		t.Fatal(err)
	}
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { v.serve(t.Context(), conn, config) })
		}
	})
	return s
}

func (v Virtual) serve(ctx context.Context, conn net.Conn, config *ssh.ServerConfig) {
	hangUp := func() { conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		go func() {
			for request := range requests {
				_ = request.Reply(request.Type == "subsystem", nil)
			}
		}()
		// Any Size makes the filter leave out those that are negative.
		gateway := Gateway{Size: func(size int64) int64 { return size }}
		_ = sftp.NewRequestServer(&filter{Gateway: gateway, ReadWriteCloser: channel}, v(hangUp)).Serve()
		channel.Close()
	}
}

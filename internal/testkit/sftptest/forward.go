package sftptest

import (
	"io"
	"net"
	"strconv"

	"golang.org/x/crypto/ssh"
)

// forward serves as a jump host. Whatever host is asked for, it goes to loopback.
func (s *Server) forward(offered ssh.NewChannel) {
	var to struct {
		Host string
		Port uint32
		Rest []byte `ssh:"rest"`
	}
	_ = ssh.Unmarshal(offered.ExtraData(), &to) // nothing listens on port 0
	port := strconv.Itoa(int(to.Port))
	s.note("forward " + net.JoinHostPort(to.Host, port))
	conn, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		_ = offered.Reject(ssh.ConnectionFailed, "refused")
		return
	}
	defer conn.Close()
	channel, requests, err := offered.Accept()
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	go func() {
		defer channel.Close()
		_, _ = io.Copy(channel, conn)
	}()
	_, _ = io.Copy(conn, channel)
}

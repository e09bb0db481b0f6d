package sftp

import (
	"bytes"
	"cmp"
	"io"
	"net"
	"sync/atomic"

	"golang.org/x/crypto/ssh"

	"github.com/fetch/fetch/internal/wire/sftpmux"
)

// connection is one login, with one SFTP channel that many sessions share.
type connection struct {
	*sftpmux.Conn
	pool    *pool
	account account
	socket  net.Conn
	// progress gets the signs of life of the login, and then those of the socket.
	progress progress
	// isOpenSSH says that the server names itself so.
	isOpenSSH bool
	// renames says that the server has been seen to rename a file.
	renames atomic.Bool
	// writeRate is the speed of the last upload, in bytes a second.
	writeRate atomic.Int64
	// streams counts the sessions whose file takes several reads or writes.
	streams atomic.Int64

	// The pool's mu guards the rest. sessions counts those that use it now, and bytes adds up their files' sizes.
	sessions int
	bytes    int64
	// isReused says that it has served a session or lain idle, so the server may have dropped it since.
	isReused bool
}

// isBusy reports that a further session would be quicker on another connection.
func (c *connection) isBusy() bool { return c.bytes > 2*sshWindow || c.IsBackedUp() }

// startSFTP opens a channel to the server's SFTP subsystem.
func (c *connection) startSFTP(secure *ssh.Client) error {
	c.isOpenSSH = bytes.Contains(secure.ServerVersion(), []byte("OpenSSH"))
	channel, err := secure.NewSession()
	if err != nil {
		return err
	}
	in, inErr := channel.StdinPipe()
	out, outErr := channel.StdoutPipe()
	stderr, stderrErr := channel.StderrPipe()
	if err := cmp.Or(inErr, outErr, stderrErr); err != nil {
		return err
	}
	go func() { _, _ = io.Copy(io.Discard, stderr) }() // unread, it would fill SSH's window
	if err := channel.RequestSubsystem("sftp"); err != nil {
		return err
	}
	c.Conn, err = sftpmux.Start(struct {
		io.Reader
		io.Writer
		io.Closer
	}{out, in, c.socket}, c.pool.env.StallTimeout)
	if err == nil {
		c.progress.reportTo(c.NoteArrival)
	}
	return err
}

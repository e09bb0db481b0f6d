package sftp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const (
	// maxStderr is how much of the end of a command's error output is kept.
	maxStderr = 400
	// exitTimeout bounds the wait for a child that outlives its command.
	exitTimeout = 100 * time.Millisecond
)

// commandConn is a connection over a ProxyCommand's input and output.
type commandConn struct {
	io.Reader
	io.WriteCloser
	command *exec.Cmd
	stderr  tail
	closing sync.Once
}

// startCommand starts a ProxyCommand, and returns the connection to it.
func startCommand(ctx context.Context, line string) (net.Conn, error) {
	c := &commandConn{command: shellCommand(ctx, execPrefix+line)}
	c.command.Stderr, c.command.WaitDelay = &c.stderr, exitTimeout
	var err error
	c.WriteCloser, err = c.command.StdinPipe()
	if err == nil {
		c.Reader, err = c.command.StdoutPipe()
	}
	if err == nil {
		err = c.command.Start()
	}
	if err != nil {
		return nil, errors.New("the ProxyCommand could not be started: " + err.Error())
	}
	return c, nil
}

// Close ends the command, and so interrupts a read or a write.
func (c *commandConn) Close() error {
	c.closing.Do(func() {
		c.WriteCloser.Close()
		_ = c.command.Process.Kill() // it may have ended
		_ = c.command.Wait()
	})
	return nil
}

func (*commandConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (*commandConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*commandConn) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*commandConn) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*commandConn) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }

// withStderr adds a ProxyCommand's error output to the failure of a login over conn, which must be closed.
func withStderr(err error, conn net.Conn) error {
	c, ok := conn.(*commandConn)
	if !ok {
		return err
	}
	if said := strings.TrimSpace(string(c.stderr)); said != "" {
		return fmt.Errorf("%w (the ProxyCommand said %q)", err, said)
	}
	return fmt.Errorf("%w (by way of the ProxyCommand)", err)
}

// tail keeps the last bytes that were written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-maxStderr, 0):]
	return len(p), nil
}

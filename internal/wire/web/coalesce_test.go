package web

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
)

func TestCoalescedWritesKeepTheirOrderAndNeverLinger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		conn := &coalescingConn{Conn: &absorbing{Conn: near}, coalesces: true}
		defer far.Close()
		var want []byte
		for i, size := range []int{1, 100, maxCoalesced, 3, 3 * maxCoalesced, 7} {
			p := bytes.Repeat([]byte{byte(i)}, size)
			want = append(want, p...)
			if n, err := conn.Write(p); n != size || err != nil {
				t.Fatalf("wrote %d of %d: %v", n, size, err)
			}
		}
		synctest.Wait()
		if got := conn.Conn.(*absorbing).Bytes(); !bytes.Equal(got, want) {
			t.Errorf("the socket got %d bytes, which are not the %d written", len(got), len(want))
		}
	})
}

func TestACoalescedWriteThatFailsEndsTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		conn := &coalescingConn{Conn: &absorbing{Conn: near, err: io.ErrShortWrite}, coalesces: true}
		_, _ = conn.Write([]byte("lost"))
		if _, err := conn.Read(make([]byte, 1)); err == nil {
			t.Error("the reader goes on")
		}
		if _, err := conn.Write([]byte("next")); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("the next write gave %v", err)
		}
	})
}

// absorbing keeps what is written to it.
type absorbing struct {
	net.Conn
	written bytes.Buffer
	err     error
}

func (a *absorbing) Bytes() []byte { return a.written.Bytes() }

func (a *absorbing) Write(p []byte) (int, error) {
	if a.err != nil {
		return 0, a.err
	}
	return a.written.Write(p)
}

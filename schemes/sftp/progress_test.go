package sftp

import (
	"net"
	"testing"
)

// trickle gives 100 bytes at each read.
type trickle struct{ net.Conn }

func (trickle) Read([]byte) (int, error) { return 100, nil }

func (trickle) Write(p []byte) (int, error) { return len(p), nil }

func TestPartOfAPacketIsProgressAndKeepAlivesAreNot(t *testing.T) {
	for _, answered := range []bool{false, true} {
		var reports int
		socket := &watchedSocket{Conn: trickle{}, progress: &progress{alive: func() { reports++ }}}
		for range 100 {
			_, _ = socket.Read(make([]byte, 100))
			if answered {
				_, _ = socket.Write(nil)
			}
		}
		if (reports == 0) != answered {
			t.Errorf("answered %t: got %d reports", answered, reports)
		}
	}
}

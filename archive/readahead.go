package archive

import (
	"io"
	"sync"
)

const aheadBlock, aheadBlocks = 64 << 10, 16

// readAheadBuffer reads on a goroutine of its own, so that decoding overlaps the writing of files.
type readAheadBuffer struct {
	free, filled chan []byte
	stopped      chan struct{}
	reading      sync.WaitGroup
	// err is set before filled is closed.
	err error

	block, unread []byte
}

func readAhead(r io.Reader) *readAheadBuffer {
	a := &readAheadBuffer{free: make(chan []byte, aheadBlocks), filled: make(chan []byte, aheadBlocks), stopped: make(chan struct{})}
	for range aheadBlocks {
		a.free <- make([]byte, aheadBlock)
	}
	a.reading.Go(func() { a.fill(r) })
	return a
}

// fill reads r into free blocks. It passes on each read at once, since the next one may wait for the network.
func (a *readAheadBuffer) fill(r io.Reader) {
	defer close(a.filled)
	for a.err == nil {
		select {
		case <-a.stopped:
			return
		case block := <-a.free:
			var n int
			n, a.err = r.Read(block[:aheadBlock])
			a.filled <- block[:n]
		}
	}
}

func (a *readAheadBuffer) Read(p []byte) (int, error) {
	for len(a.unread) == 0 {
		if a.block != nil {
			a.free <- a.block
		}
		var open bool
		a.block, open = <-a.filled
		if !open {
			return 0, a.err
		}
		a.unread = a.block
	}
	n := copy(p, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}

// stop waits for a read that is under way. Nothing may be read afterwards.
func (a *readAheadBuffer) stop() {
	close(a.stopped)
	a.reading.Wait()
}

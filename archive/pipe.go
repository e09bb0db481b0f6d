package archive

import (
	"io"
	"sync"
)

const pageSize = 64 << 10

var pageMemory = sync.Pool{New: func() any { return new([pageSize]byte) }}

// quota limits the pages that one or more pipes hold. It has an element for each.
type quota chan struct{}

func newQuota(bytes int) quota { return make(quota, bytes/pageSize) }

type page struct {
	memory *[pageSize]byte
	unread []byte
	quota  quota
}

// pipe is a buffer between one goroutine that fills it and one that reads it. It has
// a quota of its own, so that it keeps moving when other pipes have used up the shared one.
type pipe struct {
	own, shared quota
	stopped     <-chan struct{}
	filled      chan page
	// err is set before filled is closed.
	err     error
	reading page
}

// newPipe returns a pipe that takes nothing more once stopped is closed. shared may be nil.
func newPipe(ownBytes int, shared quota, stopped <-chan struct{}) *pipe {
	own := newQuota(ownBytes)
	return &pipe{own: own, shared: shared, stopped: stopped, filled: make(chan page, cap(own)+cap(shared))}
}

// fill adds all of r. It passes on each read at once, since the next one may wait for the network.
func (p *pipe) fill(r io.Reader) error {
	for {
		taken := p.reserve()
		if taken == nil {
			return io.ErrClosedPipe
		}
		memory := pageMemory.Get().(*[pageSize]byte)
		n, err := r.Read(memory[:])
		p.filled <- page{memory, memory[:n], taken}
		if isEnd(err) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// reserve waits for room for a page, and returns the quota that gave it, or nil if the pipe is stopped.
func (p *pipe) reserve() quota {
	select {
	case <-p.stopped:
		return nil
	default:
	}
	select {
	case p.own <- struct{}{}:
		return p.own
	default:
	}
	select {
	case <-p.stopped:
		return nil
	case p.own <- struct{}{}:
		return p.own
	case p.shared <- struct{}{}:
		return p.shared
	}
}

// end makes Read return err, or [io.EOF] for nil, after all that was added.
func (p *pipe) end(err error) {
	if p.err = err; err == nil {
		p.err = io.EOF
	}
	close(p.filled)
}

func (p *pipe) Read(into []byte) (int, error) {
	for len(p.reading.unread) == 0 {
		if p.reading.memory != nil {
			pageMemory.Put(p.reading.memory)
			<-p.reading.quota
		}
		var isOpen bool
		if p.reading, isOpen = <-p.filled; !isOpen {
			return 0, p.err
		}
	}
	n := copy(into, p.reading.unread)
	p.reading.unread = p.reading.unread[n:]
	return n, nil
}

// readAhead reads r on a goroutine of its own, so that decoding overlaps the writing of files.
// stop waits for a read that is under way.
func readAhead(r io.Reader) (ahead io.Reader, stop func()) {
	stopped := make(chan struct{})
	p := newPipe(1<<20, nil, stopped)
	var reading sync.WaitGroup
	reading.Go(func() { p.end(p.fill(r)) })
	return p, func() {
		close(stopped)
		reading.Wait()
	}
}

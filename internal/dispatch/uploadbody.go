package dispatch

import (
	"cmp"
	"context"
	"io"
	"sync"
)

// uploadBody is the body of one attempt. net/http may go on reading a body after the
// request has ended, so this is detached before the source is used again.
type uploadBody struct {
	upload *upload
	ex     *Exchange
	ctx    context.Context
	cancel context.CancelFunc

	// mu guards the rest until detach returns.
	mu              sync.Mutex
	sent            int64
	ended, detached bool
	sourceErr       error
}

func (f *uploadBody) Read(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.detached || f.sourceErr != nil {
		return 0, cmp.Or(f.sourceErr, io.ErrClosedPipe)
	}
	// The wait for a slow source must not count as the server's stall.
	f.ex.StopStallTimer()
	defer f.ex.StartStallTimer()
	if f.upload.source.fill(f.ctx) != nil {
		return 0, io.ErrClosedPipe
	}
	n, err := f.upload.source.take(p)
	f.sent += int64(n)
	f.ended = err == io.EOF //nolint:errorlint // only a bare EOF is a clean end
	if err == nil || f.ended {
		f.sourceErr = f.upload.payload.Sent(f.sent, n)
	} else {
		f.sourceErr = err
	}
	if f.sourceErr != nil {
		return 0, f.sourceErr
	}
	return n, err
}

// KeepForReplay is called by a handler that withholds a login, before it reads. The server
// may take the whole body and only then ask, so more of it is kept than fits in memory.
func (f *uploadBody) KeepForReplay() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.upload.source.recorded.usesDisk = true
}

// detach interrupts any Read, and makes later ones fail.
func (f *uploadBody) detach() {
	f.cancel()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.detached = true
}

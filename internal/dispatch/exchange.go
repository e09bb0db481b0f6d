package dispatch

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const maxEmptyReads = 1000

// errStalled is the cause with which an exchange's context ends, for a handler to see.
var errStalled = fault.New(fault.ErrNetwork, "stalled")

// Exchange is one request to one server. It holds a share of the host's
// connections, and a stall timer, until it is closed.
type Exchange struct {
	schemes.Response

	url      *uri.URL
	referral referral
	slot     *hostlimit.Slot
	ctx      context.Context
	cancel   context.CancelCauseFunc
	stall    *stallTimer
	secrets  func() secret.Set
	// hasReserve says that a login is withheld until the server refuses.
	hasReserve bool
	// closer is the body as the handler gave it.
	closer  io.Closer
	closing sync.Once
}

func newExchange(ctx context.Context, u *uri.URL, slot *hostlimit.Slot, patience time.Duration) *Exchange {
	ex := &Exchange{url: u, slot: slot}
	ex.ctx, ex.cancel = context.WithCancelCause(ctx)
	ex.stall = newStallTimer(patience, func() { ex.cancel(errStalled) })
	return ex
}

// StartStallTimer restarts the stall timer. It should run only while the server is the
// one who is awaited.
func (ex *Exchange) StartStallTimer() { ex.stall.start(0) }

// StopStallTimer stops the stall timer.
func (ex *Exchange) StopStallTimer() { ex.stall.stop() }

// HasWaiters reports that other transfers are waiting for this host.
func (ex *Exchange) HasWaiters() bool { return ex.slot.HasWaiters() }

// Read reads the body, under the stall timer. It gives bytes or an error.
func (ex *Exchange) Read(p []byte) (n int, err error) {
	defer survive(ex.url, &err)
	ex.StartStallTimer()
	defer ex.StopStallTimer()
	for range maxEmptyReads {
		n, err = ex.Body.Read(p)
		if n < 0 || n > len(p) {
			return 0, mistake(ex.url, "has a Body that miscounts what it reads")
		}
		if n > 0 || err != nil {
			return n, err
		}
	}
	return 0, mistake(ex.url, "has a Body that gives neither bytes nor an error")
}

// Explain replaces an error that was only the echo of a stall or of the
// caller's cancellation, that could pass for a clean end, or that shows a secret.
func (ex *Exchange) Explain(err error) error {
	switch cause := context.Cause(ex.ctx); {
	case cause == nil:
		return ex.secrets().Hide(fault.Unexpected(err))
	case errors.Is(cause, errStalled):
		return fault.New(fault.ErrNetwork, "stalled: nothing arrived for %s", ex.stall.patience)
	}
	return ex.ctx.Err()
}

// Close ends the exchange. It may be called repeatedly, and during a read.
func (ex *Exchange) Close() {
	ex.closing.Do(func() {
		// The body goes first, so that a finished connection can be kept.
		if ex.closer != nil {
			ex.StartStallTimer()
			_ = ex.closeBody() // how a body ends is told by its last read
		}
		ex.StopStallTimer()
		ex.cancel(nil)
		ex.slot.Release()
	})
}

func (ex *Exchange) closeBody() (err error) {
	defer survive(ex.url, &err)
	return ex.closer.Close()
}

// WriteBodyTo has a body that can do so write itself to w, under the stall timer.
func (ex *Exchange) WriteBodyTo(body io.WriterTo, w io.Writer) (err error) {
	defer survive(ex.url, &err)
	ex.StartStallTimer()
	defer ex.StopStallTimer()
	_, err = body.WriteTo(w)
	return err
}

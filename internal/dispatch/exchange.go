package dispatch

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/link"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
)

const maxEmptyReads = 1000

// errStalled is the cause with which an exchange's context ends, for a handler to see.
var errStalled = fault.New(fault.ErrNetwork, "stalled")

// Exchange is one request to one server. It holds a connection slot,
// and a stall timer, until it is closed.
type Exchange struct {
	schemes.Response

	location
	transfer *Transfer
	// login is what the request was sent with.
	login login
	slot  hostlimit.Slot
	// tenant is nil unless the handler is the call's own.
	tenant  *tenantHandler
	request schemes.Request
	// isLocal is [schemes.Traits.Local]. Until watch is called, ctx is the caller's, cancel is nil, and the stall timer does nothing.
	isLocal bool
	ctx     context.Context
	cancel  context.CancelCauseFunc
	stall   stallTimer
	// sharing is the context that the handler gets.
	sharing link.Sharing
	// handlerRetried says that the handler has asked to retry a request that a redirect led to.
	handlerRetried atomic.Bool
	// closer is the body as the handler gave it.
	closer  io.Closer
	closing sync.Once
	// mu guards unbind, which is nil until the end of ctx is set to close the exchange, and then undoes that.
	mu     sync.Mutex
	unbind func() bool
}

// watch gives the exchange a context of its own, and starts the stall timer that cancels that.
func (ex *Exchange) watch() {
	ex.ctx, ex.cancel = context.WithCancelCause(ex.ctx)
	ex.stall.timer = time.AfterFunc(ex.stall.timeout, func() { ex.cancel(errStalled) })
}

// aliveFunc returns the exchange's [schemes.Request.Alive].
func (ex *Exchange) aliveFunc() func() {
	if ex.isLocal {
		return func() {}
	}
	return ex.stall.extend
}

// adoptBody has a stall or a cancellation close the response's body, which also interrupts a handler that ignores its context.
// A regular local file waits for nobody, and a timer would cost more than reading a small one does.
func (ex *Exchange) adoptBody() {
	ex.closer = ex.Body
	if ex.isLocal && ex.Info.Mode.IsRegular() && ex.Info.Size >= 0 {
		return
	}
	if ex.isLocal {
		ex.watch()
	}
	ex.mu.Lock()
	defer ex.mu.Unlock()
	ex.unbind = context.AfterFunc(ex.ctx, ex.Close)
}

// call runs op, and turns a panic or a malformed error of the handler's into [fault.ErrHandler].
func (ex *Exchange) call(op operation, handler schemes.Handler, req *schemes.Request) (err error) {
	defer recoverPanic(ex.url, &err)
	if ex.isLocal {
		return checkError(ex.url, op(ex.ctx, handler, req, ex))
	}
	ex.sharing.Context = ex.ctx
	err = op(&ex.sharing, handler, req, ex)
	if ex.sharing.IsShared() && ex.closer == nil { // a response with a body says so itself
		ex.slot.NoteServed(true)
	}
	return checkError(ex.url, err)
}

// secrets returns the secrets that the server could echo.
func (ex *Exchange) secrets() secret.Set { return ex.transfer.logins.secrets(ex.url, ex.login) }

// StartStallTimer restarts the stall timer. That should run only while the client is waiting for the server.
func (ex *Exchange) StartStallTimer() { ex.stall.start(0) }

// StopStallTimer stops the stall timer.
func (ex *Exchange) StopStallTimer() { ex.stall.stop() }

// HasWaiters reports that other transfers are waiting for a connection slot at this host.
func (ex *Exchange) HasWaiters() bool { return ex.slot.HasWaiters() }

// Link returns what the response has shown of the way to its server.
func (ex *Exchange) Link() link.Info { return link.Of(ex.closer) }

// Read reads the body, under the stall timer. It gives bytes or an error.
func (ex *Exchange) Read(p []byte) (n int, err error) {
	defer recoverPanic(ex.url, &err)
	ex.StartStallTimer()
	defer ex.StopStallTimer()
	for range maxEmptyReads {
		n, err = ex.Body.Read(p)
		if n < 0 || n > len(p) {
			return 0, handlerError(ex.url, "has a Body that miscounts what it reads")
		}
		if n > 0 || err != nil {
			return n, err
		}
	}
	return 0, handlerError(ex.url, "has a Body that gives neither bytes nor an error")
}

// Explain returns the error to report for err. That is the stall or the cancellation, if one
// caused it. Otherwise it is err, with secrets hidden and never matching [io.EOF].
func (ex *Exchange) Explain(err error) error {
	switch cause := context.Cause(ex.ctx); {
	case cause == nil:
		return ex.secrets().Hide(fault.Unexpected(err))
	case errors.Is(cause, errStalled):
		return fault.New(fault.ErrNetwork, "stalled: nothing arrived for %s", ex.stall.timeout)
	}
	return ex.ctx.Err()
}

// Abort is Close for a body whose rest is not wanted. The handler sees its context end, and so waits for no server.
func (ex *Exchange) Abort() {
	ex.endContext()
	ex.Close()
}

func (ex *Exchange) endContext() {
	ex.mu.Lock()
	defer ex.mu.Unlock()
	if ex.unbind != nil {
		ex.unbind()
	}
	if ex.cancel != nil {
		ex.cancel(nil)
	}
}

// Close ends the exchange. It may be called repeatedly, and during a read.
func (ex *Exchange) Close() {
	ex.closing.Do(func() {
		// The body goes first, so that a finished connection can be kept.
		if ex.closer != nil {
			ex.StartStallTimer()
			_ = ex.closeBody() // the last Read has reported any failure
		}
		ex.StopStallTimer()
		ex.endContext()
		ex.slot.Release()
		if ex.tenant != nil {
			ex.tenant.list.noteUse(ex.tenant)
		}
	})
}

func (ex *Exchange) closeBody() (err error) {
	defer recoverPanic(ex.url, &err)
	return ex.closer.Close()
}

// WriteBodyTo calls the body's own WriteTo, under the stall timer.
func (ex *Exchange) WriteBodyTo(body io.WriterTo, w io.Writer) (err error) {
	defer recoverPanic(ex.url, &err)
	ex.StartStallTimer()
	defer ex.StopStallTimer()
	_, err = body.WriteTo(w)
	return err
}

// stallTimer ends an exchange whose server has been silent. It is safe for concurrent use, and does nothing while timer is nil.
type stallTimer struct {
	timeout time.Duration

	// mu keeps extend from starting a timer that another goroutine is stopping.
	mu    sync.Mutex
	timer *time.Timer
}

// start sets the timer to its timeout plus extra.
func (s *stallTimer) start(extra time.Duration) {
	if s.timer == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Reset(extra + s.timeout)
}

func (s *stallTimer) stop() {
	if s.timer == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Stop()
}

// extend starts the timer again, unless it is stopped.
func (s *stallTimer) extend() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer.Stop() {
		s.timer.Reset(s.timeout)
	}
}

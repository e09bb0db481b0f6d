package sftp

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/sftpmux"
	"github.com/fetch/fetch/schemes"
)

var errNoHandle = errors.New("the server may have too many files open")

// session is one call's use of a connection, with a pkg/sftp client of its own. That takes no context, so the
// call is interrupted by ending its requests, which leaves the other sessions alone.
type session struct {
	*place
	pool     *pool
	call     *sftpmux.Call
	client   *sftp.Client
	requests *requestStream
	refusals refusals
	// memoryLeft bounds a listing, which pkg/sftp reads in one call and without a limit.
	memoryLeft atomic.Int64
	// lacksHandle says that the session was ended by errNoHandle.
	lacksHandle atomic.Bool
	// changedServer says that the call has asked the server to change something, so it cannot safely be repeated on
	// another session.
	changedServer bool
	// unbind stops the call's context from ending the session.
	unbind    func() bool
	releasing sync.Once
}

func (p *pool) startSession(ctx context.Context, req *schemes.Request, n need) (*session, error) {
	pl, err := p.acquire(ctx, req, n)
	if err != nil {
		return nil, err
	}
	req.Alive()
	s := &session{place: pl, pool: p, refusals: refusals{replied: req.Replied}}
	s.memoryLeft.Store(unlimited)
	s.call = pl.conn.Join(req.Alive, s.inspect)
	pipe := s.call.NewPipe()
	s.requests = &requestStream{WriteCloser: pipe, began: make(chan struct{}, 1)}
	s.unbind = context.AfterFunc(ctx, s.end)
	if s.client, err = sftp.NewClientPipe(pipe, s.requests, sftp.MaxPacketUnchecked(chunkSize)); err != nil {
		pl.conn.Close()
		s.release()
		return nil, asBusy(err)
	}
	return s, nil
}

// inspect sees each reply before pkg/sftp does. An error fails all the session's requests.
func (s *session) inspect(request byte, reply sftpmux.Packet) error {
	if s.memoryLeft.Add(-memoryCost(reply)) < 0 {
		return schemes.ErrTooLarge
	}
	if reply.Type() != sftpmux.Status {
		return nil
	}
	opens := request == sftpmux.Open || request == sftpmux.Opendir
	if opens && s.mayMeanNoHandle(reply.Number()) && s.call.HasShared() {
		// The call must not see this refusal, or it would take it for a fact about its file.
		handles := s.conn.Handles()
		s.pool.update(s.account, func(g *group) { g.limitSessions(min(handles, s.conn.sessions) / 2) })
		s.lacksHandle.Store(true)
		return errNoHandle
	}
	s.refusals.note(reply)
	return nil
}

// mayMeanNoHandle reports a status with which a server may refuse to open one more file. SFTP has no code for that.
func (s *session) mayMeanNoHandle(code uint32) bool {
	switch code {
	case uint32(sftp.ErrSSHFxNoSuchFile), uint32(sftp.ErrSSHFxOpUnsupported):
		return false
	case uint32(sftp.ErrSSHFxPermissionDenied):
		return !s.servesDisk()
	}
	return true
}

// explain converts the failure of a request for the caller, and reports whether the call may succeed if it is
// simply repeated. If sharing the connection may be to blame, later calls do not share.
func (s *session) explain(cause error) (mayPass bool, err error) {
	s.refusals.report(cause)
	lost, err := explain(cause)
	status, isRefused := errors.AsType[*sftp.StatusError](cause)
	mayNeedOrder := isRefused && status.FxCode() == sftp.ErrSSHFxFailure && !s.servesDisk()
	isCut := lost && s.conn.IsLost() && s.ctx.Err() == nil
	switch {
	case s.lacksHandle.Load():
		return true, &schemes.TransientError{Err: errNoHandle}
	case isCut && s.call.HasShared():
		s.stopSharing()
		return true, err
	case mayNeedOrder && s.call.HasShared():
		s.stopSharing()
		return true, &schemes.TransientError{Err: err}
	}
	return isCut && s.isOnReused, err
}

func (s *session) stopSharing() { s.pool.update(s.account, func(g *group) { g.limitSessions(1) }) }

// claim is [place.grow], for a size that is more than was known.
func (s *session) claim(size int64) (err error) {
	if size > s.size {
		s.pool.update(s.account, func(*group) { err = s.grow(size) })
	}
	return err
}

// end fails the session's requests. The retry of one that has stalled will hold up no others.
func (s *session) end() {
	hasStalled := errors.Is(context.Cause(s.ctx), fault.ErrNetwork)
	if hasStalled && s.call.HasShared() {
		s.stopSharing()
	}
	s.call.End(hasStalled)
}

// release ends the session, and gives up its place. It may be called repeatedly.
func (s *session) release() {
	s.releasing.Do(func() {
		s.unbind()
		s.end()
		s.pool.release(s.place)
	})
}

// awaitLastReplies gives the server a moment to finish what a released session asked, so that no clean-up overtakes that.
func (s *session) awaitLastReplies() {
	select {
	case <-s.call.Gone():
	case <-time.After(cleanUpGrace / 4):
	}
}

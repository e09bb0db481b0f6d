package dispatch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
)

// Payload is what an upload sends.
type Payload struct {
	// Body must fail if it has another length than Size, unless that is -1.
	Body io.Reader
	Size int64
	// Source, if not nil, describes the source of a copy as it was last opened.
	Source func() schemes.Info
	// ModTime, if not nil, returns the time that the copy of that source should have.
	ModTime func(source schemes.Info) time.Time
	// IfAbsent and IfUnchanged are as in [schemes.UploadRequest].
	IfAbsent    bool
	IfUnchanged *schemes.Info
	// Retargets says that the body is sent elsewhere if the name is taken, so no read of it may be left under way.
	Retargets bool
	// Rewind, if not nil, returns the body again from its start.
	Rewind func() (io.Reader, error)
	// Stored is as in [schemes.UploadRequest], but may be nil.
	Stored func(schemes.Info)
	// Sent is told each attempt's running count. It may delay or stop the upload.
	Sent func(total int64, n int) error
	// Measure, if not nil, is given the whole body once a server has demanded its
	// length. It returns the Body, Size and Rewind to use instead.
	Measure func(body io.Reader) (Payload, error)
}

// Upload stores the payload. It tries again, or follows a redirect, only if the
// payload is untouched or can be rewound.
func (t *Transfer) Upload(ctx context.Context, payload Payload) error {
	if t.dispatcher.HasKeys(t.URL) && namesFolder(t.URL) { // the store would take it for a marker
		return schemes.ErrIsDir
	}
	u := &upload{transfer: t, payload: payload, source: newPump(payload.Body)}
	u.source.remembering = payload.Rewind == nil
	defer u.source.taken.discard()
	if payload.Size < 0 && t.Traits().HTTPSemantics {
		u.payload.Size = u.source.measureIfShort(ctx)
		u.isShort = u.payload.Size >= 0
	}
	ex, err := t.run(ctx, RequestOptions{Admission: hostlimit.Paced}, u.attempt)
	stop, stopped := errors.AsType[*final](err)
	if stopped {
		err = stop.err
	}
	if payload.Retargets && errors.Is(err, fault.ErrTaken) {
		return cmp.Or(u.source.await(ctx), err)
	}
	switch {
	case err == nil:
		ex.Close()
	case stopped && stop.needsLength:
		return u.sendMeasured(ctx, stop.err)
	}
	return err
}

// sendMeasured starts again, for a server that takes no body of unknown length.
func (u *upload) sendMeasured(ctx context.Context, refusal error) error {
	if fault.IsTransient(refusal) {
		if err := u.transfer.Retry(ctx, refusal); err != nil {
			return err
		}
	}
	if err := u.rewind(ctx); err != nil {
		return err
	}
	u.source.taken.usesDisk = false // Measure keeps its own copy
	measured, err := u.payload.Measure(pumped{ctx, u.source})
	if err != nil {
		return err
	}
	payload := u.payload
	payload.Body, payload.Size, payload.Rewind, payload.Measure = measured.Body, measured.Size, measured.Rewind, nil
	return u.transfer.Upload(ctx, payload)
}

// upload is what one attempt leaves to the next.
type upload struct {
	transfer *Transfer
	payload  Payload
	source   *pump
	// isShort says that all of a source that cannot be rewound is remembered.
	touched, isShort bool
	// mostStored is the most that the server had kept when a part failed.
	mostStored int64
}

func (u *upload) attempt(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error {
	uploader, ok := handler.(schemes.Uploader)
	if !ok {
		return fault.New(errors.ErrUnsupported, "%s URLs cannot be written to", req.URL.Scheme())
	}
	ex.StopStallTimer()
	if err := u.rewind(ctx); err != nil {
		return &final{err: err}
	}
	ex.StartStallTimer()
	u.source.taken.usesDisk = ex.hasReserve && u.transfer.dispatcher.Traits(req.URL.Scheme()).HTTPSemantics
	feed := newFeed(ctx, u, ex)
	request := &schemes.UploadRequest{Request: *req, Body: feed, Size: u.payload.Size, IfAbsent: u.payload.IfAbsent, Stored: u.payload.Stored}
	request.IfUnchanged, request.Retry = u.payload.IfUnchanged, u.partRetries(ex)
	if u.payload.Source != nil {
		request.Source = u.payload.Source()
	}
	if u.payload.ModTime != nil {
		request.ModTime = u.payload.ModTime(request.Source)
	}
	err := uploader.Upload(ctx, request)
	feed.detach()
	u.touched = feed.sent > 0 || feed.ended
	if feed.sent > 0 {
		u.transfer.hasSent.Store(true)
	}
	switch {
	case feed.sourceErr != nil:
		return &final{err: feed.sourceErr}
	case err == nil && !feed.ended && feed.sent != u.payload.Size:
		return &schemes.StatusError{Message: fmt.Sprintf("the server reported success after only %d bytes, so it has not stored the file", feed.sent)}
	case errors.Is(err, fault.ErrNeedsLength) && u.payload.Measure != nil && (u.source.remembering || u.payload.Rewind != nil):
		return &final{err: ex.Explain(err), needsLength: true}
	case u.payload.IfAbsent && errors.Is(err, fs.ErrExist) && !errors.Is(err, fault.ErrLocal):
		return &final{err: fault.Mark(fault.ErrTaken, err)}
	case isAboutTheRequest(err) && u.source.remembering:
		return err
	case fault.IsNetwork(err) && u.isShort: // a refusal is lost when a server hangs up on unread bytes
		return err
	case err != nil && feed.sent > 0 && u.payload.Rewind == nil:
		return &final{err: fmt.Errorf("%w (the source cannot be read again)", ex.Explain(err))}
	}
	return err
}

// storedSoFar is the failure of a part, which tells how many bytes the server has kept.
// Bytes that were only read from the source would prove nothing about the server.
type storedSoFar interface {
	error
	Stored() int64
}

// partRetries serves a handler that sends a part again by itself, one call at a time. It may
// wait out a busy server, since leaving would lose the parts so far. New parts refill the budget.
func (u *upload) partRetries(ex *Exchange) func(error) (time.Duration, bool) {
	return func(err error) (time.Duration, bool) {
		if progress, ok := errors.AsType[storedSoFar](err); ok && progress.Stored() > u.mostStored {
			u.transfer.Budget.Gain(progress.Stored() - u.mostStored)
			u.mostStored = progress.Stored()
		}
		return u.transfer.chargeHandler(ex, err)
	}
}

// isAboutTheRequest reports a refusal that asking in another way may overcome: with
// a login that was in reserve, say.
func isAboutTheRequest(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, fault.ErrAskAgain)
}

// rewind puts the source back at its start, unless it is there.
func (u *upload) rewind(ctx context.Context) error {
	if !u.touched {
		return nil
	}
	if u.payload.Rewind == nil {
		u.source.replay()
		return nil
	}
	err := u.source.await(ctx)
	if err != nil {
		return err
	}
	body, err := u.payload.Rewind()
	u.source = newPump(body)
	return err
}

// final hides an error from the retry and redirect loops.
type final struct {
	err         error
	needsLength bool
}

func (f *final) Error() string { return f.err.Error() }

// feed is the body of one attempt. net/http may go on reading a body after the
// request has ended, so the feed is detached before the source is used again.
type feed struct {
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

func newFeed(ctx context.Context, u *upload, ex *Exchange) *feed {
	f := &feed{upload: u, ex: ex}
	f.ctx, f.cancel = context.WithCancel(ctx)
	return f
}

func (f *feed) Read(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.detached || f.sourceErr != nil {
		return 0, cmp.Or(f.sourceErr, io.ErrClosedPipe)
	}
	// A slow source is no fault of the server's.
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
func (f *feed) KeepForReplay() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.upload.source.taken.usesDisk = true
}

func (f *feed) detach() {
	f.cancel()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.detached = true
}

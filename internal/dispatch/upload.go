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
	// WithinStore is as in [schemes.UploadRequest].
	WithinStore bool
	// ModTime, if not nil, returns the time that the copy of that source should have.
	ModTime func(source schemes.Info) time.Time
	// IfAbsent and IfUnchanged are as in [schemes.UploadRequest].
	IfAbsent    bool
	IfUnchanged *schemes.Info
	// MayAbort has Measure hold the whole body before a web server gets any. Some write a PUT in place, as it arrives.
	MayAbort bool
	// Retargets says that the body is sent elsewhere if the name is taken, so no read of it may be left under way.
	Retargets bool
	// Rewind, if not nil, returns the body again from its start.
	Rewind func() (io.Reader, error)
	// Stored is as in [schemes.UploadRequest], but may be nil.
	Stored func(schemes.Info)
	// Sent is called after each read, with the attempt's total so far. n leaves out the bytes
	// that the server has already. It may delay or stop the upload.
	Sent func(total int64, n int) error
	// Journal, if not nil, lets the upload continue an earlier one, and be continued.
	Journal *Journal
	// Measure, if not nil, is given the whole body once a server has demanded its
	// length. It returns the Body, Size and Rewind to use instead.
	Measure func(body io.Reader) (Payload, error)
}

// Upload stores the payload. It tries again, or follows a redirect, only if the
// payload is unread or can be rewound.
func (t *Transfer) Upload(ctx context.Context, payload Payload) error {
	if t.dispatcher.HasKeys(t.URL) && namesFolder(t.URL) { // the store would take it for a folder marker
		return schemes.ErrIsDir
	}
	u := &upload{transfer: t, payload: payload, source: newAsyncReader(payload.Body)}
	u.source.recording = payload.Rewind == nil
	defer u.source.recorded.discard()
	if payload.Size < 0 && t.Traits().HTTPSemantics {
		u.payload.Size = u.source.measureIfShort(ctx)
		u.isShort = u.payload.Size >= 0
		if payload.MayAbort && !u.isShort {
			return u.sendMeasured(ctx, nil)
		}
	}
	err := t.do(ctx, RequestOptions{Admission: hostlimit.Paced}, u.attemptResuming)
	final, isFinal := errors.AsType[*finalError](err)
	if isFinal {
		err = final.err
	}
	err = u.endJournal(ctx, err)
	switch {
	case payload.Retargets && errors.Is(err, fault.ErrTaken):
		if err := u.source.waitIdle(ctx); err != nil {
			return err
		}
	case isFinal && final.needsLength:
		return u.sendMeasured(ctx, err)
	}
	return err
}

// sendMeasured measures the body and uploads it. refusal, if not nil, is the server's of one of unknown length.
func (u *upload) sendMeasured(ctx context.Context, refusal error) error {
	if fault.IsTransient(refusal) {
		if err := u.transfer.Retry(ctx, refusal); err != nil {
			return err
		}
	}
	if err := u.rewind(ctx); err != nil {
		return err
	}
	u.source.recorded.usesDisk = false // Measure keeps its own copy
	measured, err := u.payload.Measure(contextReader{ctx, u.source})
	if err != nil {
		return err
	}
	payload := u.payload
	payload.Body, payload.Size, payload.Rewind, payload.Measure = measured.Body, measured.Size, measured.Rewind, nil
	return u.transfer.Upload(ctx, payload)
}

// upload is the state of one call of Upload, across its attempts.
type upload struct {
	transfer *Transfer
	payload  Payload
	source   *asyncReader
	// wasRead says that the last attempt read from the source.
	wasRead bool
	// isShort says that the source cannot be rewound, but all of it is recorded.
	isShort bool
	// mostStored is the most that the server had kept when a part or an attempt failed.
	mostStored int64
	// kept is nil unless an attempt has left its upload for the next one.
	kept *keptUpload
}

// attempt sends the body once. journal may be nil.
func (u *upload) attempt(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange, journal schemes.Journal) error {
	uploader, ok := handler.(schemes.Uploader)
	if !ok {
		return fault.New(errors.ErrUnsupported, "%s URLs cannot be written to", req.URL.Scheme())
	}
	ex.StopStallTimer()
	if err := u.rewind(ctx); err != nil {
		return &finalError{err: err}
	}
	ex.StartStallTimer()
	u.source.recorded.usesDisk = ex.login.hasUnusedFallback() && u.transfer.traitsAt(req.URL).HTTPSemantics
	body := &uploadBody{upload: u, ex: ex}
	body.ctx, body.cancel = context.WithCancel(ctx)
	request := &schemes.UploadRequest{Request: *req, Body: body, Size: u.payload.Size, IfAbsent: u.payload.IfAbsent, Stored: u.payload.Stored}
	request.IfUnchanged, request.Retry, request.Journal = u.payload.IfUnchanged, u.partRetries(ex), journal
	request.IsMove = u.transfer.access.Moves
	if u.payload.Source != nil {
		request.Source, request.WithinStore = u.payload.Source(), u.payload.WithinStore && ex.url == u.transfer.URL
	}
	if u.payload.ModTime != nil {
		request.ModTime = u.payload.ModTime(request.Source)
	}
	err := uploader.Upload(ctx, request)
	body.detach()
	u.wasRead = body.sent > 0 || body.ended
	if body.sent > 0 {
		u.transfer.retrier.hasSent.Store(true)
	}
	if journal != nil && fault.IsAny(err, fault.ErrKept, schemes.ErrCannotResume) {
		u.kept = &keptUpload{handler.(schemes.Resumer), req, journal.Notes()}
	}
	return u.classify(err, body, ex)
}

// classify returns the result of an attempt for which the handler returned err. It is a finalError if no retry or redirect may follow.
func (u *upload) classify(err error, body *uploadBody, ex *Exchange) error {
	sentAll := body.ended || body.sent == u.payload.Size
	canRewind := u.payload.Rewind != nil
	canMeasure := u.payload.Measure != nil && (u.source.recording || canRewind)
	targetExists := errors.Is(err, fs.ErrExist) && !errors.Is(err, fault.ErrLocal)
	sourceIsSpent := body.sent > 0 && !canRewind
	switch {
	case body.sourceErr != nil:
		return &finalError{err: body.sourceErr}
	case err == nil && !sentAll:
		return &schemes.StatusError{Message: fmt.Sprintf("the server reported success after only %d bytes, so it has not stored the file", body.sent)}
	case errors.Is(err, fault.ErrNeedsLength) && canMeasure:
		return &finalError{err: ex.Explain(err), needsLength: true}
	case u.payload.IfAbsent && targetExists:
		return &finalError{err: fault.Mark(fault.ErrTaken, err)}
	case mayPassIfAskedAgain(err) && u.source.recording:
		return err
	case fault.IsNetwork(err) && u.isShort: // a refusal is lost when a server hangs up on unread bytes
		return err
	case err != nil && sourceIsSpent:
		return &finalError{err: fmt.Errorf("%w (the source cannot be read again)", ex.Explain(err))}
	}
	return err
}

// partError is the failure of a part, which says how many bytes the server has kept.
// Bytes that were only read from the source would prove nothing about the server.
type partError interface {
	error
	Stored() int64
}

// partRetries returns the Request.Retry for a handler that resends a part by itself, one call at a time. It may
// wait out a busy server, since leaving would lose the parts so far. New parts refill the budget.
func (u *upload) partRetries(ex *Exchange) func(error) (time.Duration, bool) {
	return func(err error) (time.Duration, bool) {
		if progress, ok := errors.AsType[partError](err); ok {
			u.noteStored(progress.Stored())
		}
		return u.transfer.retrier.nextHandlerRetry(ex, err)
	}
}

// noteStored refills the budget if the server has kept more bytes than ever.
func (u *upload) noteStored(n int64) {
	if n > u.mostStored {
		u.transfer.Budget.Gain(n - u.mostStored)
		u.mostStored = n
	}
}

// mayPassIfAskedAgain reports a refusal that stored nothing, and that another request may
// overcome: with the fallback login, say, or once the file is unlocked.
func mayPassIfAskedAgain(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, fault.ErrAskAgain) || fault.IsLocked(err)
}

// rewind puts the source back at its start, unless it is there.
func (u *upload) rewind(ctx context.Context) error {
	if !u.wasRead {
		return nil
	}
	if u.payload.Rewind == nil {
		u.source.replay()
		return nil
	}
	err := u.source.waitIdle(ctx)
	if err != nil {
		return err
	}
	body, err := u.payload.Rewind()
	u.source = newAsyncReader(body)
	return err
}

// finalError hides an error from the retrier and the router, since it has no Unwrap.
type finalError struct {
	err error
	// needsLength says that the upload may start again once its length is known.
	needsLength bool
}

func (f *finalError) Error() string { return f.err.Error() }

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
		fresh := max(f.sent-f.upload.payload.Journal.reusedBytes(), 0)
		f.sourceErr = f.upload.payload.Sent(f.sent, int(min(int64(n), fresh)))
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

package store

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/schemes"
)

const (
	// maxSending is how many parts are on their way at once, while one more is read.
	maxSending = 4
	// maxSendingBytes lowers that number for a [Sizing] whose parts are large from the start.
	maxSendingBytes = 512 << 20
	// abortTimeout bounds the cleanup, which goes on though the call was cancelled.
	abortTimeout = 10 * time.Second
	// An abort has tries of its own, since it often follows the end of the transfer's budget.
	abortTries, abortPause = 3, 200 * time.Millisecond
)

// Target is one upload as a store takes it. Each method makes one attempt, on behalf
// of the request that it is given, and may be called again if that fails.
type Target interface {
	// PutWhole stores an object that is a single part.
	PutWhole(ctx context.Context, req *schemes.Request, data []byte) error

	Begin(ctx context.Context, req *schemes.Request) error
	// PutPart is called concurrently, unless the plan says InOrder.
	PutPart(ctx context.Context, req *schemes.Request, part Part) error
	// Commit joins that many parts, and replaces the old object.
	Commit(ctx context.Context, req *schemes.Request, parts int) error
	// Abort discards the parts.
	Abort(ctx context.Context, req *schemes.Request) error
}

// Plan says how a store takes an upload.
type Plan struct {
	Target  Target
	Parts   Sizing
	InOrder bool
	// KeepsParts says that Abort cannot remove the parts, so a later upload may as well use them.
	KeepsParts bool
	// Sum, if not nil, is given all the bytes before the last part is sent.
	Sum io.Writer
}

// upload is one under way.
type upload struct {
	Plan
	env *schemes.Env
	req *schemes.Request
	// recovery is a lock, held while a step is being retried. Parts that fail together
	// then cost the retry budget one failure, and no more is read until the store is back.
	recovery chan struct{}
	// recoveryErr is the failure that a recovery ended in. recovery guards it.
	recoveryErr error
	// stored counts the bytes of the parts that the store has taken.
	stored   atomic.Int64
	recorder *recorder
}

// Upload stores req's body. If that fails, the old object stays and the parts are discarded.
// If the target is [Resumable], it continues the upload that req's journal describes.
func (c *Client) Upload(ctx context.Context, req *schemes.UploadRequest, plan Plan) error {
	body := req.Body
	if plan.Sum != nil {
		body = io.TeeReader(body, plan.Sum)
	}
	parts, err := newSplitter(body, req.Size, plan.Parts)
	if err != nil {
		return err
	}
	u := &upload{Plan: plan, env: c.env, req: &req.Request, recovery: make(chan struct{}, 1)}
	if u.recorder, err = newRecorder(req, plan.Target, parts.partSize()); err != nil {
		return err
	}
	defer u.keepAlive()()
	first, err := parts.next(nil)
	if err != nil {
		return err
	}
	if first.IsLast {
		return u.retry(ctx, func(ctx context.Context, req *schemes.Request) error { return u.Target.PutWhole(ctx, req, first.Data) })
	}
	if !u.recorder.isResumed() {
		if err := u.retry(ctx, u.Target.Begin); err != nil {
			return err
		}
		u.recorder.noteBegun()
	}
	err = u.sendAll(ctx, parts, first)
	if err == nil {
		err = u.retry(ctx, func(ctx context.Context, req *schemes.Request) error { return u.Target.Commit(ctx, req, parts.count) })
	}
	err = u.recorder.explain(err)
	needsAbort := err != nil && !errors.Is(err, schemes.ErrCannotResume)
	if needsAbort && u.abort(ctx) == nil && !u.KeepsParts {
		u.recorder.clear()
	}
	return err
}

// keepAlive resets the transfer's stall timer until stop is called, since each step has a timer of its own.
func (u *upload) keepAlive() (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for pause.For(ctx, max(u.env.StallTimeout/4, time.Millisecond)) == nil {
			u.req.Alive()
		}
	}()
	return stop
}

func (u *upload) sendAll(ctx context.Context, parts *splitter, part Part) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var senders errgroup.Group
	senders.SetLimit(min(maxSending, u.env.Connections, max(int(maxSendingBytes/parts.Size), 1)))
	if u.InOrder {
		senders.SetLimit(1)
	}
	freeBuffers := make(chan []byte, maxSending+1)
	for ctx.Err() == nil {
		sent := part
		senders.Go(func() error {
			if err := u.send(ctx, sent); err != nil {
				stop(err)
			}
			freeBuffers <- sent.Data
			return nil
		})
		if sent.IsLast {
			break
		}
		var err error
		// An idle source must not put off the end of an upload that has failed.
		part, err = await(ctx, func() (Part, error) { return u.read(parts, freeBuffers) })
		if err != nil {
			stop(err)
		}
	}
	_ = senders.Wait() // a failure is the context's cause
	for ctx.Err() == nil && len(freeBuffers) > 0 {
		recycle(<-freeBuffers)
	}
	return context.Cause(ctx)
}

// await runs work, which takes no context, and returns its result. If ctx ends
// first, await returns and leaves work running.
func await(ctx context.Context, work func() (Part, error)) (Part, error) {
	var part Part
	done := make(chan error, 1)
	go func() {
		var err error
		part, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		return part, err
	case <-ctx.Done():
		return Part{}, ctx.Err()
	}
}

func (u *upload) read(parts *splitter, freeBuffers <-chan []byte) (Part, error) {
	_, err := u.lockRecovery()
	u.unlockRecovery()
	if err != nil {
		return Part{}, err
	}
	select {
	case reuse := <-freeBuffers:
		return parts.next(reuse)
	default:
		return parts.next(nil)
	}
}

func (u *upload) send(ctx context.Context, part Part) error {
	isStored, err := u.recorder.isStored(part)
	if isStored {
		u.stored.Add(int64(len(part.Data)))
	}
	if isStored || err != nil {
		return err
	}
	return u.retry(ctx, func(ctx context.Context, req *schemes.Request) error {
		ctx, done := awaitingReply(ctx)
		defer done()
		err := u.Target.PutPart(ctx, req, part)
		if err == nil {
			u.stored.Add(int64(len(part.Data)))
			u.recorder.notePart(part)
		}
		return err
	})
}

func (u *upload) abort(ctx context.Context) error {
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	err := u.Target.Abort(cleanup, u.req)
	for tries := 1; tries < abortTries && fault.IsTransient(err); tries++ {
		if pause.For(cleanup, abortPause) != nil {
			break
		}
		err = u.Target.Abort(cleanup, u.req)
	}
	if err != nil {
		u.env.Logger.WarnContext(ctx, "the parts of an unfinished upload could not be removed, and the store may bill for them",
			"url", u.req.URL.Redacted(), "cause", err.Error())
	}
	return err
}

type step func(ctx context.Context, req *schemes.Request) error

// retry runs a step, and repeats it after a transient failure for as long as the transfer's retry budget allows.
func (u *upload) retry(ctx context.Context, s step) error {
	err := u.attempt(ctx, s)
	if !fault.IsTransient(err) {
		return err
	}
	waited, recoveryErr := u.lockRecovery()
	defer u.unlockRecovery()
	if recoveryErr != nil {
		return recoveryErr
	}
	if waited {
		err = u.attempt(ctx, s) // another part has already waited out the failure
	}
	for fault.IsTransient(err) && ctx.Err() == nil {
		wait, ok := u.req.Retry(progressError{err, u.stored.Load()})
		if !ok || pause.For(ctx, wait) != nil {
			break
		}
		err = u.attempt(ctx, s)
	}
	u.recoveryErr = err
	return err
}

// lockRecovery waits until no other step is being retried. It also returns the error of a retry that gave up.
func (u *upload) lockRecovery() (waited bool, recoveryErr error) {
	select {
	case u.recovery <- struct{}{}:
	default:
		waited = true
		u.recovery <- struct{}{}
	}
	return waited, u.recoveryErr
}

func (u *upload) unlockRecovery() { <-u.recovery }

// progressError is a failure with the number of bytes stored so far. The client
// refills the retry budget when that grows.
type progressError struct {
	error
	stored int64
}

func (s progressError) Unwrap() error { return s.error }

func (s progressError) Stored() int64 { return s.stored }

var errStalled = fault.New(fault.ErrNetwork, "stalled: the upload showed no progress")

// attempt runs a step under a stall timer, which the other parts' progress does not restart.
func (u *upload) attempt(ctx context.Context, s step) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(u.env.StallTimeout, func() { cancel(errStalled) })
	defer timer.Stop()
	req := *u.req
	req.Alive = func() { timer.Reset(u.env.StallTimeout) }
	err := s(watched, &req)
	if err != nil && errors.Is(context.Cause(watched), errStalled) {
		return errStalled
	}
	return err
}

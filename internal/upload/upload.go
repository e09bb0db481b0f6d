// Package upload stores one source at one URL. It measures the source, and sees
// that what is sent is one version that matches its checksums.
//
// It may assume that a handler keeps the old file unless it is given the whole.
package upload

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Job is one upload.
type Job struct {
	Target   *stream.Source
	Expected checksum.Expected
	DryRun   bool
	// KeepsEqual leaves a target that has the same bytes as it is.
	KeepsEqual bool
	// Taken says that the target exists and may not be replaced, so the job fails unless it has the same bytes.
	Taken bool
	// IfAbsent and IfUnchanged are as in [schemes.UploadRequest].
	IfAbsent    bool
	IfUnchanged *schemes.Info
	// NextTarget, if not nil, gives another name once the target proves to be taken.
	NextTarget func(context.Context) (*stream.Source, error)
	// MustStay says that the target is no drop box: it must have the file afterwards, and describe it.
	MustStay bool
	// Altered says that a resource is read in part, or may be decoded.
	Altered bool
	// Listed is the source's entry in a listing, or nil.
	Listed *schemes.Info
	// Rewrites, if not nil, is the object at the target, which has the same bytes and lacks only
	// the caller's headers. Whatever else the store shows of it is kept.
	Rewrites *schemes.Info
	// Rate is nil if there is no limit, or reading the source obeys it already.
	Rate *rate.Limiter
	// ModTime is as in [dispatch.Payload].
	ModTime func(source schemes.Info) time.Time
	// Progress may be nil.
	Progress func(done, size int64)

	lostRaces int
	// DescribeReader, if not nil, gives what is known of the source of [Job.FromReader].
	DescribeReader func() schemes.Info
}

// Outcome is how an upload went.
type Outcome struct {
	// Bytes is how many were sent, and Size the file's length or -1.
	Bytes, Size int64
	// WasEqual says that the target had those bytes already.
	WasEqual bool
	// Stored is the server's description of the new file, or nil.
	Stored *schemes.Info
}

// FromReader sends what r holds.
func (j Job) FromReader(ctx context.Context, r io.Reader) (Outcome, error) {
	heldStill := watch(r)
	length, rewind := measure(r)
	payload := dispatch.Payload{Body: j.Expected.Reader(r, length, heldStill), Size: length, Source: j.DescribeReader}
	if rewind != nil {
		payload.Rewind = func() (io.Reader, error) { return j.Expected.Reader(r, length, heldStill), rewind() }
	}
	return j.send(ctx, payload)
}

// FromResource sends what open gives, and opens a regular file again to try again.
func (j Job) FromResource(ctx context.Context, open func() (*resource.Reader, error)) (Outcome, error) {
	r, err := open()
	if err != nil {
		return Outcome{Size: -1}, err
	}
	defer func() { r.Close() }()
	payload := dispatch.Payload{Body: j.Expected.Reader(r, r.Length, noObjection), Size: r.Length}
	source, err := j.describe(ctx, r)
	if err != nil {
		return Outcome{Size: -1}, err
	}
	payload.Source = func() schemes.Info { return source }
	payload.ModTime = j.ModTime
	if r.Info.Mode.IsRegular() {
		payload.Rewind = func() (io.Reader, error) {
			r.Close()
			again, err := open()
			if err != nil {
				return nil, err
			}
			r = again
			source, err = j.describe(ctx, r)
			return j.Expected.Reader(r, payload.Size, noObjection), err
		}
	}
	return j.send(ctx, payload)
}

func (j Job) send(ctx context.Context, payload dispatch.Payload) (Outcome, error) {
	outcome := Outcome{Size: payload.Size}
	payload.Sent = func(total int64, n int) error {
		outcome.Bytes = total
		if j.Progress != nil {
			j.Progress(total, payload.Size)
		}
		return cmp.Or(j.Target.CheckSize(total), stream.Throttle(ctx, j.Rate, n))
	}
	spool := &measurer{check: j.Target.CheckSize}
	defer spool.discard()
	payload.Measure = func(body io.Reader) (dispatch.Payload, error) {
		measured, err := spool.fill(body)
		payload.Size, payload.Rewind = measured.Size, measured.Rewind
		return measured, err
	}
	err := j.Target.CheckSize(payload.Size)
	if err == nil && j.KeepsEqual {
		outcome.WasEqual, err = j.compare(ctx, &payload)
	}
	if j.Rewrites != nil {
		payload.Source = j.asRewrite(payload, *j.Rewrites)
	}
	switch {
	case err != nil, outcome.WasEqual:
	case j.Taken:
		err = fault.ErrTaken
	case !j.DryRun:
		var stored *schemes.Info
		payload.Stored = func(info schemes.Info) { stored = &info }
		err = j.store(ctx, &payload)
		outcome.Size = outcome.Bytes
		if err == nil {
			outcome.Stored, err = j.verify(ctx, payload, outcome.Size, stored)
		}
	}
	return outcome, j.Target.Failure("upload", err)
}

// store uploads the payload, and goes on to the next target for as long as one proves to be taken.
func (j *Job) store(ctx context.Context, payload *dispatch.Payload) error {
	payload.IfAbsent, payload.IfUnchanged, payload.Retargets = j.IfAbsent, j.IfUnchanged, j.NextTarget != nil
	pipe := &replayer{source: payload.Body}
	if payload.Retargets && payload.Rewind == nil {
		payload.Body = pipe
	}
	for {
		refusal := j.storeOnce(ctx, *payload)
		if !payload.Retargets || !errors.Is(refusal, fault.ErrTaken) {
			return refusal
		}
		var err error
		if payload.Body = pipe.replay(); payload.Rewind != nil {
			payload.Body, err = payload.Rewind()
		}
		if err != nil || payload.Body == nil {
			return cmp.Or(err, refusal)
		}
		next, err := j.NextTarget(ctx)
		if err != nil {
			return err
		}
		j.Target = next
	}
}

// measure returns -1 and nil unless r can seek. A pipe has the method, but cannot.
func measure(r io.Reader) (length int64, rewind func() error) {
	seeker, ok := r.(io.Seeker)
	if !ok {
		return -1, nil
	}
	start, startErr := seeker.Seek(0, io.SeekCurrent)
	end, endErr := seeker.Seek(0, io.SeekEnd)
	rewind = func() error {
		_, err := seeker.Seek(start, io.SeekStart)
		return err
	}
	if cmp.Or(startErr, endErr, rewind()) != nil {
		return -1, nil
	}
	return max(end-start, 0), rewind
}

// watch returns a check that r, if it is a regular file, has not been written to.
func watch(r io.Reader) func() error {
	file, ok := r.(fs.File)
	if !ok {
		return noObjection
	}
	before, err := file.Stat()
	if err != nil || !filekind.IsFile(before) {
		return noObjection
	}
	return func() error {
		now, err := file.Stat()
		if err == nil && (now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime())) {
			return fault.New(schemes.ErrChanged, "the source changed while it was being read")
		}
		return nil
	}
}

func noObjection() error { return nil }

// CheckTarget refuses a "#" that would cut the name short. One that starts a checksum is meant.
func CheckTarget(u *uri.URL) error {
	sum, err := checksum.FromFragment(u)
	if !u.HasFragment() || !sum.IsZero() || err != nil {
		return err
	}
	spelling := "%23"
	if !u.HasQuery() && !strings.Contains(u.Fragment(), "=") { // either may hold a secret
		spelling = "%23, as in " + u.WithoutFragment().Redacted() + "%23" + strings.ReplaceAll(u.Fragment(), "#", "%23")
	}
	return fault.Invalid(`a "#" would cut the name short; write it as %s`, spelling)
}

// Package upload stores one source at one URL. It measures the source, and sees
// that what is sent is one version that matches its checksums.
//
// It may assume that a handler keeps the old file unless it is given the whole.
package upload

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/base/fault"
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
	// Altered says that a resource is read in part, or may be decoded.
	Altered bool
	// Rate is nil if there is no limit, or reading the source obeys it already.
	Rate *rate.Limiter
	// ModTime is as in [dispatch.Payload].
	ModTime func(source schemes.Info) time.Time
	// Progress may be nil.
	Progress func(done, size int64)
}

// Outcome is how an upload went.
type Outcome struct {
	// Bytes is how many were sent, and Size the file's length or -1.
	Bytes, Size int64
	// WasEqual says that the target had those bytes already.
	WasEqual bool
}

// FromReader sends what r holds.
func (j Job) FromReader(ctx context.Context, r io.Reader) (Outcome, error) {
	heldStill := watch(r)
	length, rewind := measure(r)
	payload := dispatch.Payload{Body: j.Expected.Reader(r, length, heldStill), Size: length}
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
	payload.Source = func() schemes.Info { return j.describe(r) }
	payload.ModTime = j.ModTime
	if r.Info.Mode.IsRegular() {
		payload.Rewind = func() (io.Reader, error) {
			r.Close()
			again, err := open()
			if err != nil {
				return nil, err
			}
			r = again
			return j.Expected.Reader(r, payload.Size, noObjection), nil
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
	spool := &spool{check: j.Target.CheckSize}
	defer spool.discard()
	payload.Measure = func(body io.Reader) (dispatch.Payload, error) {
		measured, err := spool.fill(body)
		measured.Sent, measured.Source, measured.ModTime = payload.Sent, payload.Source, payload.ModTime
		payload.Size = measured.Size
		return measured, err
	}
	err := j.Target.CheckSize(payload.Size)
	if err == nil && j.KeepsEqual {
		outcome.WasEqual, err = j.isStored(ctx, &payload)
	}
	if err == nil && !j.DryRun && !outcome.WasEqual {
		err = j.Target.Upload(ctx, payload)
		outcome.Size = outcome.Bytes
	}
	return outcome, j.Target.Failure("upload", err)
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
	if err != nil || !before.Mode().IsRegular() {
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

package fetch

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/uri"
)

// Upload stores what r holds at a file, FTP, SFTP or HTTP URL. Wherever the
// protocol allows, a failure leaves the old file intact. It retries only if
// nothing has been read yet or r can seek, which also gives the length. If r is
// a file that is written to meanwhile, the error is [ErrChanged].
//
// If the call fails while r is idle, one last read of r may still be under way.
// The error is also the result's Err.
func (c *Client) Upload(ctx context.Context, url string, r io.Reader, options ...Option) (Result, error) {
	call, err := c.newCall("upload", url, options)
	if err != nil {
		return Result{Size: -1}.failed(err), err
	}
	expected, err := call.checkUpload(call.home)
	if err != nil {
		return Result{URL: call.home.Redacted(), Size: -1}.failed(err), err
	}
	payload, heldStill := dispatch.Payload{Size: -1}, watch(r)
	if seeker, ok := r.(io.Seeker); ok {
		if start, length, ok := measure(seeker); ok {
			payload.Size = length
			payload.Rewind = func() (io.Reader, error) {
				_, err := seeker.Seek(start, io.SeekStart)
				return verified(r, length, expected, heldStill), err
			}
		}
	}
	payload.Body = verified(r, payload.Size, expected, heldStill)
	limiter := c.rate
	if _, limited := r.(*Resource); limited {
		limiter = nil
	}
	return call.upload(ctx, call.home, payload, limiter)
}

// measure fails on a pipe, which has the method but cannot seek.
func measure(seeker io.Seeker) (start, length int64, ok bool) {
	start, startErr := seeker.Seek(0, io.SeekCurrent)
	end, endErr := seeker.Seek(0, io.SeekEnd)
	_, backErr := seeker.Seek(start, io.SeekStart)
	return start, max(end-start, 0), cmp.Or(startErr, endErr, backErr) == nil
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
			return fault.New(ErrChanged, "the source changed while it was being read")
		}
		return nil
	}
}

func noObjection() error { return nil }

// Copy streams one URL to another in constant memory, as [Client.Open] and
// [Client.Upload] would. If the target ends in a slash, the source gives the
// name. A login and headers are for the target, and checks are of the source.
func (c *Client) Copy(ctx context.Context, source, target string, options ...Option) (Result, error) {
	to, err := c.newCall("upload", target, options)
	from, sourceErr := c.newCall("open", source, options)
	if err = cmp.Or(sourceErr, err); err != nil {
		return Result{Size: -1}.failed(err), err
	}
	from.credential, from.header, from.progress = Credential{}, nil, nil
	to.settings = to.forTarget()
	u := to.home
	if names := filename.Segments(from.home); strings.HasSuffix(u.Path(), "/") {
		u = u.Join(names[len(names)-1])
	}
	expected, err := to.checkUpload(u)
	if err != nil {
		return Result{URL: u.Redacted(), Size: -1}.failed(err), err
	}
	r, err := from.open(ctx, from.home)
	if err != nil {
		return Result{URL: u.Redacted(), Size: -1}.failed(err), err
	}
	defer func() { r.Close() }()
	payload := dispatch.Payload{Body: verified(r, r.length, expected, noObjection), Size: r.length}
	if r.info.Mode.IsRegular() {
		payload.Rewind = func() (io.Reader, error) {
			r.Close()
			again, err := from.open(ctx, from.home)
			if err == nil {
				r = again
			}
			return verified(r, payload.Size, expected, noObjection), err
		}
	}
	return to.upload(ctx, u, payload, nil) // reading the source is limited already
}

// forTarget leaves out what a copy's source obeys.
func (s *settings) forTarget() *settings {
	return &settings{header: s.header, credential: s.credential, progress: s.progress, maxSize: s.maxSize, ifExists: s.ifExists, dryRun: s.dryRun}
}

// checkUpload returns the checksums for an upload to u, or why it cannot be done as asked.
func (c call) checkUpload(u *uri.URL) (expected checksum.Expected, err error) {
	switch {
	case c.ifExists != Update && c.ifExists != Overwrite:
		err = fault.Invalid("an upload always replaces an existing file")
	case c.ranged():
		err = fault.Invalid("an upload takes no range; give it a reader of just those bytes")
	default:
		expected, err = c.expectOfOne(u)
		err = cmp.Or(checkUploadFragment(u), err)
	}
	if err != nil {
		return expected, refusal("upload", u, err)
	}
	return expected, nil
}

func (c call) upload(ctx context.Context, u *uri.URL, payload dispatch.Payload, limiter *rate.Limiter) (Result, error) {
	target := c.source(u, reading{})
	result := Result{URL: u.Redacted(), Status: Saved, Size: payload.Size}
	payload.Sent = func(total int64, n int) error {
		if result.Bytes = total; c.progress != nil {
			c.progress(Progress{URL: result.URL, Done: total, Size: payload.Size})
		}
		return cmp.Or(target.CheckSize(total), stream.Throttle(ctx, limiter, n))
	}
	err := target.CheckSize(payload.Size)
	if err == nil && !c.dryRun {
		err = target.Upload(ctx, payload)
		result.Size = result.Bytes
	}
	if err = failure("upload", target, err); err != nil {
		return result.failed(err), err
	}
	return result, nil
}

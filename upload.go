package fetch

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/fetch/fetch/internal/checksum"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/internal/naming"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/uri"
)

// Upload stores what r holds at a file, FTP, SFTP or HTTP URL. Wherever the
// protocol allows, a failure leaves the old file intact. It retries only if
// nothing has been read yet or r can seek, which also gives the length.
//
// The error is also the result's Err.
func (c *Client) Upload(ctx context.Context, url string, r io.Reader, options ...Option) (Result, error) {
	call, err := c.newCall("upload", url, options)
	if err != nil {
		return Result{Size: -1}.failed(err), err
	}
	payload := dispatch.Payload{Size: -1}
	checked := func() io.Reader {
		if call.checksum.IsZero() {
			return r
		}
		return checksum.NewReader(r, call.checksum.sum, payload.Size)
	}
	if seeker, ok := r.(io.Seeker); ok {
		if start, length, ok := measure(seeker); ok {
			payload.Size = length
			payload.Rewind = func() (io.Reader, error) {
				_, err := seeker.Seek(start, io.SeekStart)
				return checked(), err
			}
		}
	}
	payload.Body = checked()
	return call.upload(ctx, call.home, payload)
}

// measure fails on a pipe, which has the method but cannot seek.
func measure(seeker io.Seeker) (start, length int64, ok bool) {
	start, startErr := seeker.Seek(0, io.SeekCurrent)
	end, endErr := seeker.Seek(0, io.SeekEnd)
	_, backErr := seeker.Seek(start, io.SeekStart)
	return start, end - start, cmp.Or(startErr, endErr, backErr) == nil
}

// Copy streams one URL to another in constant memory, as [Client.Open] and
// [Client.Upload] would. If the target ends in a slash, the source gives the
// name. A login and headers are for the target, and checks are of the source.
func (c *Client) Copy(ctx context.Context, source, target string, options ...Option) (Result, error) {
	to, err := c.newCall("upload", target, options)
	from, sourceErr := c.newCall("open", source, options)
	if err = cmp.Or(sourceErr, err); err != nil {
		return Result{Size: -1}.failed(err), err
	}
	from.credential, from.header, from.progress, to.decode = Credential{}, nil, nil, false
	u := to.home
	if names := naming.Segments(from.home); strings.HasSuffix(u.Path(), "/") {
		u = u.Join(names[len(names)-1])
	}
	r, err := from.open(ctx, from.home)
	if err != nil {
		return Result{URL: u.Redacted(), Size: -1}.failed(err), err
	}
	defer func() { r.Close() }()
	payload := dispatch.Payload{Body: r, Size: r.length}
	if r.info.Mode.IsRegular() {
		payload.Rewind = func() (io.Reader, error) {
			r.Close()
			again, err := from.open(ctx, from.home)
			if err == nil {
				r = again
			}
			return r, err
		}
	}
	return to.upload(ctx, u, payload)
}

func (c call) upload(ctx context.Context, u *uri.URL, payload dispatch.Payload) (Result, error) {
	target := c.source(u, checksum.Sum{})
	result := Result{URL: u.Redacted(), Status: Saved, Size: payload.Size}
	_, throttled := payload.Body.(*Resource)
	payload.Sent = func(total int64, n int) error {
		if result.Bytes = total; c.progress != nil {
			c.progress(Progress{URL: result.URL, Done: total, Size: payload.Size})
		}
		if err := target.CheckSize(total); err != nil || throttled {
			return err
		}
		return stream.Throttle(ctx, target.Rate, n)
	}
	err := target.CheckSize(payload.Size)
	if err == nil && c.ifExists != Update && c.ifExists != Overwrite {
		err = fault.Invalid("an upload always replaces an existing file")
	}
	if err == nil && !c.dryRun {
		err = target.Upload(ctx, payload)
		result.Size = result.Bytes
	}
	if err = failure("upload", target, err); err != nil {
		return result.failed(err), err
	}
	return result, nil
}

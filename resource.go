package fetch

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/holdback"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/prefetch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const copyBlock = 256 << 10

// Info describes a resource. Its URL is where redirects ended, with the query
// and the fragment but without a login.
type Info = schemes.Info

// Resource is an open URL. It heals after a cut or a stall, so its reader sees
// only correct bytes or an error: [io.EOF] means that all of them arrived. Only
// Close may be called concurrently.
type Resource struct {
	info   Info
	length int64
	source *stream.Source
	reader io.Reader
	// direct is the reader, if nothing lies between it and the stream.
	direct *stream.Stream
	// confirm takes the second look at the source, once it has been read.
	confirm func() error
	cancel  context.CancelCauseFunc
	first   *stream.Stream
	report  func(n int64)
}

// Open starts reading a URL. It is safe to repeat: a mailto URL gives its
// message, and sends nothing. The context covers the reading too.
//
// Unless its policy says otherwise, a client reads local files and private
// addresses. See [Untrusted].
func (c *Client) Open(ctx context.Context, url string, options ...Option) (*Resource, error) {
	call, err := c.newCall("open", url, options)
	if err != nil {
		return nil, err
	}
	return call.open(ctx, call.home)
}

func (c call) open(ctx context.Context, u *uri.URL) (*Resource, error) {
	expected, err := c.expectOfOne(u)
	if err != nil {
		return nil, refusal("open", u, err)
	}
	source := c.source(u, reading{expected: expected, guard: c.guard(u), paced: true})
	ctx, cancel := context.WithCancelCause(ctx)
	// The reading ends before the second look begins.
	readCtx, endReading := context.WithCancelCause(ctx)
	s, err := source.Open(readCtx, stream.Span{Offset: c.offset, End: c.end, Admission: hostlimit.Paced})
	if err != nil {
		endReading(nil)
		cancel(nil)
		return nil, failure("open", source, err)
	}
	r := &Resource{info: withVersion(s.Info), length: s.Length(), source: source, direct: s, first: s, cancel: cancel}
	var body io.Reader = s
	confirm := func() error { return s.Confirm(ctx, false) }
	limit := c.client.config.Connections
	if c.segmentsSet && c.segments != 1 && limit > 1 && source.Rate == nil && prefetch.Worthwhile(s) {
		body, r.direct = prefetch.New(readCtx, endReading, source, s, min(c.segments, limit), limit), nil
		confirm = func() error { return s.Confirm(ctx, true) }
	}
	r.confirm = sync.OnceValue(func() error {
		defer endReading(nil)
		return confirm()
	})
	r.reader = verified(body, r.length, expected, r.confirm)
	if c.progress != nil {
		progress := Progress{URL: u.Redacted(), Size: r.length}
		r.report = func(n int64) {
			progress.Done += n
			c.progress(progress)
		}
	}
	return r, nil
}

// Info describes the whole resource, even if only a range is read.
func (r *Resource) Info() Info { return r.info }

// Read implements [io.Reader]. A checksum's verdict comes with the last bytes.
func (r *Resource) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	if n > 0 && r.report != nil {
		r.report(int64(n))
	}
	return n, failure("read", r.source, err)
}

// WriteTo implements [io.WriterTo]. Where it can, it has the kernel do the
// copying. With a checksum, content of up to 32 MiB reaches w only once it is
// verified. An error from w matches [ErrLocal].
func (r *Resource) WriteTo(w io.Writer) (n int64, err error) {
	switch {
	case r.source.Judged:
		n, err = holdback.Copy(w, func(held io.Writer) error {
			_, err := r.copyTo(held)
			return err
		})
	case r.direct == nil:
		n, err = r.copyTo(w)
	default:
		r.direct.Delivered = r.report
		n, err = r.direct.WriteTo(w)
		r.direct.Delivered = nil
		if err == nil {
			err = r.confirm()
		}
	}
	return n, failure("read", r.source, err)
}

func (r *Resource) copyTo(w io.Writer) (int64, error) {
	return io.CopyBuffer(localWriter{w}, struct{ io.Reader }{r}, make([]byte, copyBlock))
}

// Close releases the connections, and interrupts a read.
func (r *Resource) Close() error {
	r.first.Close()
	r.cancel(fs.ErrClosed)
	return nil
}

type localWriter struct{ io.Writer }

func (w localWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	return n, fault.Local(err)
}

// Stat describes a URL without reading it, where the server allows that.
func (c *Client) Stat(ctx context.Context, url string, options ...Option) (Info, error) {
	call, err := c.newCall("stat", url, options)
	if err != nil {
		return Info{}, err
	}
	info, err := call.Stat(ctx, call.home)
	return withVersion(info), err
}

func withVersion(info Info) Info {
	if info.Mode.IsRegular() {
		info.Version = cmp.Or(info.Version, version.Of(info).String())
	}
	return info
}

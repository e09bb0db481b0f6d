// Package resource reads a source for a caller who takes the bytes in order. It
// adds prefetching, progress and the final checks to a stream, which it may
// assume reconnects by itself.
package resource

import (
	"context"
	"io"
	"io/fs"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/holdback"
	"github.com/fetch/fetch/internal/base/lazycontext"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/prefetch"
	"github.com/fetch/fetch/schemes"
)

const copyBlock = 256 << 10

// Options say what to read, and how.
type Options struct {
	// Offset, End and Last are as in [stream.Span].
	Offset, End, Last int64
	// Segments is how many connections to use, up to MaxSegments. With 0, they
	// are added while they help.
	Segments, MaxSegments int
	// SplitOnlyIfFar keeps to one connection unless the server is far.
	SplitOnlyIfFar bool
	Verifier       Verifier
	// Progress may be nil.
	Progress func(done, length int64)

	pin *version.Stamp
}

// Verifier applies the caller's checksums, if there are any.
type Verifier interface {
	// Reader returns a reader of body that fails at its end unless they match, and finalCheck returns nil.
	Reader(body io.Reader, length int64, finalCheck func() error) io.Reader
}

// Reader is an open source. Only Close may be called concurrently.
type Reader struct {
	Info schemes.Info
	// Length is how many bytes it has in all, or -1.
	Length int64
	// ServedBy is as in the public result.
	ServedBy string
	// Verified says that the bytes have passed every check and cannot change, so none is held back.
	Verified bool

	// ctx ends when the reader is closed.
	ctx     lazycontext.Context
	options Options
	source  *stream.Source
	// first is nil if the bytes come from a local copy.
	first    *stream.Stream
	verified io.Reader
	// release, if not nil, is called by Close.
	release func()
	// ahead, if not nil, gets bytes from other streams than first too, until endReading is called.
	ahead      *prefetch.Reader
	endReading context.CancelCauseFunc
	// stored is nil unless the server's digest applies.
	stored *digest.Verifier
	// direct says that first gives all the bytes, and none needs hashing.
	direct bool
	// checkErr is the result of finalCheck, once isChecked is set.
	isChecked bool
	checkErr  error
	// done counts the bytes that have been reported as progress.
	done int64
}

// Open starts reading. The context covers the reading too.
func Open(ctx context.Context, source *stream.Source, o Options) (*Reader, error) {
	s, err := source.Open(ctx, stream.Span{Offset: o.Offset, End: o.End, Last: o.Last, Pin: o.pin, Admission: hostlimit.Paced})
	if err != nil {
		return nil, source.Failure("open", err)
	}
	r := &Reader{Info: s.Info, Length: s.Length(), options: o, source: source, first: s}
	r.ctx.Parent = ctx
	var body io.Reader = s
	maySplit := o.Segments != 1 && o.MaxSegments > 1 && source.Rate == nil
	isTooNear := o.SplitOnlyIfFar && !s.Link().IsFar()
	if maySplit && !isTooNear && prefetch.Worthwhile(s) {
		var reading context.Context // it ends before the revalidation begins
		reading, r.endReading = context.WithCancelCause(&r.ctx)
		context.AfterFunc(reading, func() { s.Close() })
		r.ahead = prefetch.New(reading, r.endReading, source, s, o.Segments, o.MaxSegments)
		body = r.ahead
	}
	if s.IsWhole() {
		r.stored = s.Stamp.Digest.NewVerifier(s.Stamp.Size)
	}
	if r.stored != nil {
		body = io.TeeReader(body, r.stored)
	}
	r.direct = r.ahead == nil && !source.HasChecksum && r.stored == nil
	r.verified = o.Verifier.Reader(body, r.Length, r.finalCheck)
	return r, nil
}

// finalCheck revalidates the source once it has been read, and checks its digest. It does so only once.
func (r *Reader) finalCheck() error {
	if r.isChecked {
		return r.checkErr
	}
	r.isChecked = true
	// A change explains a mismatch, so it is the one to report.
	if r.checkErr = r.first.Revalidate(&r.ctx, r.ahead != nil && r.ahead.HasJoined()); r.checkErr == nil {
		r.checkErr = r.stored.Verify()
	}
	if r.ahead != nil {
		r.endReading(nil)
	}
	return r.checkErr
}

// Source returns what is being read.
func (r *Reader) Source() *stream.Source { return r.source }

// Read implements [io.Reader].
func (r *Reader) Read(p []byte) (int, error) {
	n, err := r.verified.Read(p)
	r.report(int64(n))
	return n, r.source.Failure("read", err)
}

func (r *Reader) report(n int64) {
	if n > 0 && r.options.Progress != nil {
		r.done += n
		r.options.Progress(r.done, r.Length)
	}
}

// WriteTo implements [io.WriterTo]. It holds back what a checksum has yet to verify.
func (r *Reader) WriteTo(w io.Writer) (n int64, err error) {
	if r.ahead != nil {
		r.ahead.Widen()
	}
	switch {
	case r.direct:
		n, err = r.writeDirect(w)
	case r.source.HasChecksum && !r.Verified:
		n, err = holdback.Copy(&r.ctx, w, func(held io.Writer) error {
			_, err := r.copyTo(held)
			return err
		})
	default:
		n, err = r.copyTo(w)
	}
	return n, r.source.Failure("read", err)
}

// writeDirect lets the stream write itself, so that the kernel can do the copying.
func (r *Reader) writeDirect(w io.Writer) (int64, error) {
	r.first.Delivered = r.report
	n, err := r.first.WriteTo(w)
	r.first.Delivered = nil
	if err != nil {
		return n, err
	}
	return n, r.finalCheck()
}

func (r *Reader) copyTo(w io.Writer) (int64, error) {
	return io.CopyBuffer(localWriter{w}, struct{ io.Reader }{r}, make([]byte, copyBlock))
}

// Close releases the connections, and interrupts a read.
func (r *Reader) Close() error {
	if r.first != nil {
		r.first.Close()
	}
	r.ctx.Cancel(fs.ErrClosed)
	if r.release != nil {
		r.release()
	}
	return nil
}

type localWriter struct{ io.Writer }

func (w localWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	return n, fault.Local(err)
}

// HasChecksum reports that a checksum is verified at the end.
func (r *Reader) HasChecksum() bool { return r.source.HasChecksum }

// CanReopen reports that r reads a whole resource of known size, whose version
// can be proved, and that no checksum needs all its bytes.
func (r *Reader) CanReopen() bool {
	if r.first == nil {
		return false
	}
	isWhole := r.first.IsWhole() && r.Length >= 0
	return isWhole && r.first.Stamp.Provable() && !r.HasChecksum()
}

// Reopen reads the same version from offset, or fails. r may have been closed.
func (r *Reader) Reopen(ctx context.Context, offset int64) (*Reader, error) {
	options := r.options
	options.Offset, options.pin = offset, &r.first.Stamp
	return Open(ctx, r.source.Fork(), options)
}

// OfCopy reads a verified, local copy of source, which has that length. Close calls release.
func OfCopy(ctx context.Context, source *stream.Source, info schemes.Info, content io.Reader, length int64, release func()) *Reader {
	return &Reader{Info: info, Length: length, ctx: lazycontext.Context{Parent: ctx}, source: source, verified: pause.UntilDone(ctx, content), release: release}
}

// Tap copies to w all that is read from r, and calls whole once every byte has been
// read and verified. Close calls release. It must come before the first read.
func (r *Reader) Tap(w io.Writer, whole func(version.Stamp), release func()) {
	r.verified = &tap{source: io.TeeReader(r.verified, w), left: r.Length, whole: func() { whole(r.first.Stamp) }}
	r.direct, r.release = false, release
}

// tap calls whole at the end of its source. With a known length that is at the
// last byte, since the source releases that only once the whole is verified.
type tap struct {
	source io.Reader
	left   int64
	whole  func()
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.source.Read(p)
	t.left -= int64(n)
	gotLastByte := err == nil && n > 0 && t.left == 0
	isEnd := err == io.EOF || gotLastByte
	if isEnd && t.whole != nil {
		t.whole()
		t.whole = nil
	}
	return n, err
}

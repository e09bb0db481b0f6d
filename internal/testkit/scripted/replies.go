package scripted

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/fetch/fetch/schemes"
)

// ErrOverloaded is a failure that is worth another attempt.
var ErrOverloaded = &schemes.TransientError{Err: errors.New("overloaded")}

// File is a resource. Its zero values give a server with sizes and ranges, but no version.
type File struct {
	Content []byte
	Version string
	ModTime time.Time
	// Size, if not 0, is announced instead of the true one.
	Size     int64
	NoRanges bool
}

// Serve is a [Reply].
func (f File) Serve(_ context.Context, req *schemes.Request) (*schemes.Response, error) {
	size := int64(len(f.Content))
	resp := &schemes.Response{Info: schemes.Info{Size: cmp.Or(f.Size, size), Version: f.Version, ModTime: f.ModTime, Ranges: !f.NoRanges}}
	if !f.NoRanges {
		resp.Offset = min(req.Offset, size)
	}
	resp.Body = io.NopCloser(bytes.NewReader(f.Content[resp.Offset:]))
	return resp, nil
}

// Fail refuses the request.
func Fail(err error) Reply {
	return func(context.Context, *schemes.Request) (*schemes.Response, error) { return nil, err }
}

// Redirect sends the request elsewhere.
func Redirect(to string) Reply { return Fail(&schemes.RedirectError{Location: URL(to)}) }

// Hang gives no answer.
func Hang(ctx context.Context, _ *schemes.Request) (*schemes.Response, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// Cut drops the connection after n bytes of a longer body.
func Cut(n int64, reply Reply) Reply { return End(n, io.ErrUnexpectedEOF, reply) }

// End gives err after n bytes of the body, unless that is shorter.
func End(n int64, err error, reply Reply) Reply {
	return after(n, reply, func(context.Context) error { return err })
}

// Silent sends nothing more after n bytes of a longer body.
func Silent(n int64, reply Reply) Reply {
	return after(n, reply, func(ctx context.Context) error {
		<-ctx.Done()
		return ctx.Err()
	})
}

func after(n int64, reply Reply, then func(context.Context) error) Reply {
	return withBody(reply, func(ctx context.Context, body io.Reader) readerFunc {
		limited := &io.LimitedReader{R: body, N: n}
		return func(p []byte) (int, error) {
			if limited.N == 0 {
				return 0, then(ctx)
			}
			return limited.Read(p)
		}
	})
}

// Slow sends that many bytes a second.
func Slow(rate int, reply Reply) Reply {
	const readsPerSecond = 20
	return withBody(reply, func(ctx context.Context, body io.Reader) readerFunc {
		return func(p []byte) (int, error) {
			select {
			case <-time.After(time.Second / readsPerSecond):
				return body.Read(p[:min(len(p), max(rate/readsPerSecond, 1))])
			case <-ctx.Done():
				return 0, ctx.Err()
			}
		}
	})
}

func withBody(reply Reply, wrap func(context.Context, io.Reader) readerFunc) Reply {
	return func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
		resp, err := reply(ctx, req)
		if err == nil {
			resp.Body = io.NopCloser(wrap(ctx, resp.Body))
		}
		return resp, err
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

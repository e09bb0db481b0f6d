package web

import (
	"context"
	"errors"
	"hash/maphash"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/recent"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	// HTTP/2 is given up once one resource has failed this often by it. Counting by
	// server would give it up for one lost connection, which fails all its streams.
	http2Failures = 2
	// fallbackTime is how long a server is then spoken to in HTTP/1.1.
	fallbackTime = 15 * time.Minute
)

var errKeepsResetting = errors.New("the server keeps refusing the HTTP/2 stream")

// secureHost is what is known of one https server. It is safe for concurrent use.
type secureHost struct {
	line line
	// failures counts by the hash of a URL's path, which may be long.
	failures recent.Map[uint64, int]
	seed     maphash.Seed
	// fallbackEnds is nil while HTTP/2 has not been given up.
	fallbackEnds atomic.Pointer[time.Time]
}

func (c *Client) secureHost(target *uri.URL) *secureHost {
	return c.hosts.Ensure(target.Origin(), func() *secureHost {
		return &secureHost{line: line{patience: c.env.StallTimeout}, seed: maphash.MakeSeed()}
	})
}

func (h *secureHost) http2Works() bool {
	ends := h.fallbackEnds.Load()
	return ends == nil || time.Now().After(*ends)
}

// blame notes that a stream for target ended in err, and returns what that means.
func (h *secureHost) blame(ctx context.Context, target *uri.URL, err error) error {
	cause := context.Cause(ctx)
	demandsHTTP1 := strings.Contains(err.Error(), "HTTP_1_1_REQUIRED") // net/http exports no type for it
	switch {
	case errors.Is(cause, errKeepsResetting):
		h.fallBack()
		return &schemes.TransientError{Err: cause}
	case cause != nil && !errors.Is(cause, fault.ErrNetwork): // the caller left, and it was no stall
		return err
	case demandsHTTP1:
		h.fallBack()
		return fault.Mark(fault.ErrAskAgain, &schemes.TransientError{Err: err})
	}
	failures := h.failures.Update(maphash.String(h.seed, target.Path()), func(n int) int { return n + 1 })
	if failures >= http2Failures {
		h.fallBack()
	}
	return err
}

func (h *secureHost) fallBack() { h.fallbackEnds.Store(new(time.Now().Add(fallbackTime))) }

// sharedBody is read from a pool whose transfers take turns.
type sharedBody struct {
	io.ReadCloser
	trip *trip
	// closed says that the reader has left, so that a later error is only the echo of that.
	closed atomic.Bool
}

func (b *sharedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.trip.ticket.advance()
	}
	left := b.closed.Load() && b.trip.parent.Err() == nil
	if err != nil && err != io.EOF && !left { //nolint:errorlint // only a bare EOF is a clean end
		err = b.trip.failed(err)
	}
	return n, err
}

func (b *sharedBody) Close() error {
	b.closed.Store(true)
	defer b.trip.end()
	return b.ReadCloser.Close()
}

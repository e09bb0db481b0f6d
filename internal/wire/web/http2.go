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

// httpsHost is what is known of one https server. It is safe for concurrent use.
type httpsHost struct {
	streams streamGroup
	// failures counts the HTTP/2 failures of each resource. The key is a hash of its path, which may be long.
	failures recent.Map[uint64, int]
	seed     maphash.Seed
	// fallbackEnds is nil while HTTP/2 has not been given up.
	fallbackEnds atomic.Pointer[time.Time]
}

func (c *Client) httpsHost(target *uri.URL) *httpsHost {
	return c.hosts.Ensure(target.Origin(), func() *httpsHost {
		return &httpsHost{streams: streamGroup{stallTimeout: c.env.StallTimeout}, seed: maphash.MakeSeed()}
	})
}

func (h *httpsHost) http2Works() bool {
	ends := h.fallbackEnds.Load()
	return ends == nil || time.Now().After(*ends)
}

// noteFailure records that an HTTP/2 stream for target ended in err, and falls back to HTTP/1.1 if that is due. It
// returns the error to report.
func (h *httpsHost) noteFailure(ctx context.Context, target *uri.URL, err error) error {
	cause := context.Cause(ctx)
	demandsHTTP1 := strings.Contains(err.Error(), "HTTP_1_1_REQUIRED") // net/http exports no type for it
	switch {
	case errors.Is(cause, errKeepsResetting):
		h.fallBack()
		return &schemes.TransientError{Err: cause}
	case cause != nil && !errors.Is(cause, fault.ErrNetwork): // the caller cancelled, and not for a stall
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

func (h *httpsHost) fallBack() { h.fallbackEnds.Store(new(time.Now().Add(fallbackTime))) }

// sharedBody is the body of a response on a shared connection. It reports progress to its stream group, and
// failures to its host.
type sharedBody struct {
	io.ReadCloser
	trip *trip
	// closed says that Close was called, so a later read error is not the server's fault.
	closed atomic.Bool
}

func (b *sharedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.trip.member.noteProgress()
	}
	closedByReader := b.closed.Load() && b.trip.parent.Err() == nil
	hasFailed := err != nil && err != io.EOF //nolint:errorlint // only a bare EOF is a clean end
	if hasFailed && !closedByReader {
		err = b.trip.failed(err)
	}
	return n, err
}

func (b *sharedBody) Close() error {
	b.closed.Store(true)
	defer b.trip.end()
	return b.ReadCloser.Close()
}

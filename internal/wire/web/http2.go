package web

import (
	"context"
	"errors"
	"hash/maphash"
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

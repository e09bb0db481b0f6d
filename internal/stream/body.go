package stream

import (
	"context"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/dispatch"
)

// responseBody is the response that a stream is reading. A reconnection replaces it.
type responseBody struct {
	// exchange is nil until the first response. It is atomic so that close may be called during a read.
	exchange atomic.Pointer[dispatch.Exchange]
	// offset is where in the resource the next byte belongs.
	offset int64
	// err is how the body ended, or nil if it has not.
	err error
}

func (b *responseBody) reset(ex *dispatch.Exchange) {
	b.exchange.Store(ex)
	b.offset, b.err = ex.Offset, nil
}

// read reads once, within the rate limit. It leaves any error in b.err.
func (b *responseBody) read(ctx context.Context, limiter *rate.Limiter, p []byte) int {
	n, err := b.exchange.Load().Read(p)
	b.offset += int64(n)
	b.err = err
	if limitErr := Throttle(ctx, limiter, n); limitErr != nil {
		b.err = limitErr
	}
	return n
}

// discard reads once, and drops up to n bytes.
func (b *responseBody) discard(ctx context.Context, limiter *rate.Limiter, n int64) {
	buffer := smallBlocks.Get().(*[smallBlock]byte)
	defer smallBlocks.Put(buffer)
	b.read(ctx, limiter, buffer[:capToBurst(limiter, min(smallBlock, n))])
}

func (b *responseBody) close() {
	if ex := b.exchange.Load(); ex != nil {
		ex.Close()
	}
}

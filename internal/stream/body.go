package stream

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/base/pause"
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

// NewRate returns a limiter that lets bytes through in steps of a twentieth of
// a second, or nil for no limit.
func NewRate(bytesPerSecond int64) *rate.Limiter {
	if bytesPerSecond <= 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(max(bytesPerSecond/20, 1), largeBlock)))
}

// capToBurst returns n, or less if the limiter allows fewer bytes in one step.
func capToBurst(limiter *rate.Limiter, n int64) int64 {
	if limiter == nil {
		return n
	}
	return min(n, int64(limiter.Burst()))
}

// Throttle waits until the limiter, if there is one, has allowed n bytes.
func Throttle(ctx context.Context, limiter *rate.Limiter, n int) error {
	for ; limiter != nil && n > 0; n -= limiter.Burst() {
		if err := pause.For(ctx, limiter.ReserveN(time.Now(), min(n, limiter.Burst())).Delay()); err != nil {
			return err
		}
	}
	return nil
}

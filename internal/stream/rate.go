package stream

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/base/pause"
)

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

package stream

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/schemes"
)

// CheckSize refuses a count of bytes that is over the source's cap.
func (src *Source) CheckSize(n int64) error {
	if src.MaxSize > 0 && n > src.MaxSize {
		return fault.New(schemes.ErrTooLarge, "larger than the limit of %d bytes", src.MaxSize)
	}
	return nil
}

// NewRate returns a limiter that lets bytes through in steps of a twentieth of
// a second, or nil for no limit.
func NewRate(bytesPerSecond int64) *rate.Limiter {
	if bytesPerSecond <= 0 {
		return nil
	}
	return rate.NewLimiter(rate.Limit(bytesPerSecond), int(min(max(bytesPerSecond/20, 1), largeBlock)))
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

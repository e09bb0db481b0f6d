// Package pause is a wait that a context can end.
//
// It assumes that its caller has chosen and bounded the length.
package pause

import (
	"context"
	"time"
)

// For waits for d, or until ctx ends.
func For(ctx context.Context, d time.Duration) error {
	// Timers that are due at once can crash the race detector in a synctest bubble.
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

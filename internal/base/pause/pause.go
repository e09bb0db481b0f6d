// Package pause is a wait that a context can end.
//
// It assumes that its caller has chosen and bounded the length.
package pause

import (
	"context"
	"io"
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

// UntilDone returns a reader of source that fails once ctx has ended.
func UntilDone(ctx context.Context, source io.Reader) io.Reader { return untilDone{ctx, source} }

type untilDone struct {
	ctx    context.Context
	source io.Reader
}

func (r untilDone) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.source.Read(p)
}

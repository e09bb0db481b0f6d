package download

import (
	"context"
	"time"

	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/disk/partfile"
)

// A checkpoint waits for the disk, at a cost that grows with the bytes since
// the last one. So a slow transfer has them often and a fast one seldom, and
// a kill loses about two seconds at most.
const (
	cheapCheckpoint  = 16 << 20
	shortestInterval = 400 * time.Millisecond
	longestInterval  = 2 * time.Second
)

// keepRecord writes checkpoints until ctx ends.
func (t *transfer) keepRecord(ctx context.Context, savedAt time.Time, saved int64) {
	for {
		done := t.plan.Done()
		if done > saved && (done-saved < cheapCheckpoint || time.Since(savedAt) >= longestInterval-tick) {
			savedAt, saved = time.Now(), done
			if err := t.checkpoint(); err != nil {
				t.fail(err)
			}
		}
		if pause.For(ctx, shortestInterval) != nil {
			return
		}
	}
}

func (t *transfer) checkpoint() error {
	return t.part.Checkpoint(partfile.Record{Source: t.key, Version: t.stamp, Have: t.plan.Have()})
}

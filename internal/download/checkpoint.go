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
func (c *crew) keepRecord(ctx context.Context, savedAt time.Time, saved int64) {
	for {
		done := c.work.plan.Done()
		cheap, overdue := done-saved < cheapCheckpoint, time.Since(savedAt) >= longestInterval-tick
		if done > saved && (cheap || overdue) {
			savedAt, saved = time.Now(), done
			if err := c.work.checkpoint(); err != nil {
				c.fail(err)
			}
		}
		if pause.For(ctx, shortestInterval) != nil {
			return
		}
	}
}

func (a *assignment) checkpoint() error {
	return a.draft.Checkpoint(partfile.Record{Source: a.key, Version: a.stamp, Have: a.plan.Have()})
}

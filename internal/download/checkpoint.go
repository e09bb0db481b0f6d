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

// writeCheckpoints writes checkpoints until ctx ends.
func (ws *workers) writeCheckpoints(ctx context.Context, savedAt time.Time, saved int64) {
	for {
		done := ws.work.plan.Done()
		cheap, overdue := done-saved < cheapCheckpoint, time.Since(savedAt) >= longestInterval-superviseInterval
		if isDue := cheap || overdue; isDue && done > saved {
			savedAt, saved = time.Now(), done
			if err := ws.work.checkpoint(); err != nil {
				ws.fail(err)
			}
		}
		if pause.For(ctx, shortestInterval) != nil {
			return
		}
	}
}

func (w *work) checkpoint() error {
	return w.draft.Checkpoint(partfile.Record{Source: w.key, Version: w.stamp, Have: w.plan.Have()})
}

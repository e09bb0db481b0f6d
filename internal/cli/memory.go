package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	largeHeap = 48 << 20
	// leanGCPercent lets a large heap grow by two fifths between collections, and not double.
	leanGCPercent = 40
)

// collectSoonerOnceLarge trades some time for memory in a run that holds a huge
// listing. A small heap is left alone, since it would be collected all the time.
func collectSoonerOnceLarge(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ticks := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		metrics.Read(live)
		if live[0].Value.Uint64() > largeHeap {
			debug.SetGCPercent(leanGCPercent)
			return
		}
	}
}

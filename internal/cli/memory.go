package cli

import (
	"context"
	"iter"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"slices"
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
	for live := range liveHeap(ctx) {
		if live > largeHeap {
			debug.SetGCPercent(leanGCPercent)
			return
		}
	}
}

// limitMemory has garbage collected in time for the largest listing to stay within
// 512 MiB. It costs a smaller run nothing, and gives way to one that truly needs more.
func limitMemory(ctx context.Context) {
	const usual, most = 448 << 20, 512 << 20
	if os.Getenv("GOMEMLIMIT") != "" || os.Getenv("GOGC") != "" {
		return
	}
	var recent [10]int64
	for sample := range liveHeap(ctx) {
		copy(recent[:], recent[1:])
		recent[len(recent)-1] = sample
		live := slices.Min(recent[:]) // a slice that is being copied is counted twice, but not for long
		limit := max(usual, live+live/8)
		if live > most {
			limit = live + live*leanGCPercent/100
		}
		debug.SetMemoryLimit(limit)
	}
}

// liveHeap yields the bytes in use after the last collection, ten times a second.
func liveHeap(ctx context.Context) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for ticks := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			metrics.Read(live)
			if !yield(int64(live[0].Value.Uint64())) {
				return
			}
		}
	}
}

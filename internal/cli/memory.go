package cli

import (
	"context"
	"iter"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/fetch/fetch/internal/base/pause"
)

const (
	largeHeap = 48 << 20
	// largeHeapGCPercent lets a large heap grow by two fifths between collections, and not double.
	largeHeapGCPercent = 40

	// The bytes that cat fetches ahead hold no pointers, so collecting often costs little.
	largePipeHeap, largePipeGCPercent = 32 << 20, 15
)

// collectSoonerOnceLarge makes garbage collection more frequent once the heap is that large, as with a huge
// listing. A small heap is left alone, since it would be collected all the time.
func collectSoonerOnceLarge(ctx context.Context, large int64, gcPercent int) {
	if os.Getenv("GOGC") != "" {
		return
	}
	for live := range liveHeap(ctx) {
		if live > large {
			debug.SetGCPercent(gcPercent)
			return
		}
	}
}

// limitMemory keeps adjusting the runtime's memory limit, so that the largest listing stays within 512 MiB. It
// costs a smaller run nothing, and raises the limit for a run whose live heap needs more.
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
			limit = live + live*largeHeapGCPercent/100
		}
		debug.SetMemoryLimit(limit)
	}
}

// liveHeap yields the bytes in use after the last collection, ten times a second.
func liveHeap(ctx context.Context) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for pause.For(ctx, 100*time.Millisecond) == nil {
			metrics.Read(live)
			if !yield(int64(live[0].Value.Uint64())) {
				return
			}
		}
	}
}

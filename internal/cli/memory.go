package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/fetch/fetch/internal/base/pause"
)

// The pace of garbage collection depends on how much is live.
const (
	// While little is live, garbage may fill smallHeap. By default it would be collected all the time.
	smallHeap, mostGCPercent = 28 << 20, 400
	// usualGCPercent keeps a run with many transfers, and about 25 MiB live, under 64 MiB in all.
	usualGCPercent = 60
)

// largeHeap says that a heap of over size bytes may only grow by gcPercent between collections. The zero value is for none.
type largeHeap struct {
	size      int64
	gcPercent int
}

// largeHeapFor returns when a command's heap is large. Buffers hold no pointers, so collecting them often costs little.
func largeHeapFor(command commandSet, readsArchive bool) largeHeap {
	switch {
	case readsArchive: // a decoder's buffers
		return largeHeap{18 << 20, 15}
	case command == cmdCat: // bytes that are fetched ahead
		return largeHeap{32 << 20, 15}
	case command == cmdSync: // a huge listing
		return largeHeap{48 << 20, 40}
	}
	return largeHeap{}
}

// gcPercent returns the pace that suits that many bytes of heap and stacks in use.
func gcPercent(live int64, large largeHeap) int {
	if large.size > 0 && live > large.size {
		return large.gcPercent
	}
	return int(min(max(100*smallHeap/max(live, 1)-100, usualGCPercent), mostGCPercent))
}

// paceCollector sets the pace anew after each collection, from the next one on. A run too short for one pays nothing.
func paceCollector(large largeHeap) {
	if os.Getenv("GOGC") != "" {
		return
	}
	runtime.AddCleanup(new(*byte), func(large largeHeap) {
		debug.SetGCPercent(gcPercent(readMetric(liveHeap)+readMetric(stackMemory), large))
		paceCollector(large)
	}, large)
}

// limitMemory keeps adjusting the runtime's memory limit, so that the largest listing stays within 512 MiB. It
// costs a smaller run nothing, and raises the limit for a run whose live heap needs more.
func limitMemory(ctx context.Context) {
	const usual, most = 448 << 20, 512 << 20
	if os.Getenv("GOMEMLIMIT") != "" || os.Getenv("GOGC") != "" {
		return
	}
	var recent [10]int64
	for pause.For(ctx, 100*time.Millisecond) == nil {
		copy(recent[:], recent[1:])
		recent[len(recent)-1] = readMetric(liveHeap)
		live := slices.Min(recent[:]) // a slice that is being copied is counted twice, but not for long
		limit := max(usual, live+live/8)
		if live > most {
			limit = live + live*2/5
		}
		debug.SetMemoryLimit(limit)
	}
}

// liveHeap is the bytes in use after the last collection.
const liveHeap, stackMemory = "/gc/heap/live:bytes", "/memory/classes/heap/stacks:bytes"

func readMetric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

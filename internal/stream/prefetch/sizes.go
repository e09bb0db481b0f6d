package prefetch

import (
	"github.com/fetch/fetch/internal/base/link"
	"github.com/fetch/fetch/internal/stream/growth"
)

const (
	// narrowWindow is the most that is held ahead of a reader that may need memory of its own, as a decoder does.
	narrowWindow = 10 << 20
	// usualWindow is the same after [Reader.Widen], unless a far server needs more.
	usualWindow = 24 << 20
	// maxUsualChunk is the same for the size of a chunk.
	maxUsualChunk = 2 << 20

	// A chunk from a far server should last this many round trips, since its request wastes one. If it needs a new
	// connection it wastes about ten, and the rate that is measured over those is far below the connection's best.
	reusedTrips, closedTrips = 8, 128
	// maxLead is about what a connection at full speed brings during another's slow start.
	maxLead = 32 << 20
)

// sizes has what decides how a span is cut into chunks.
type sizes struct {
	length int64
	// window is the most that may be held ahead of the reader.
	window int64
	link   link.Info
}

// limits are counts of bytes.
type limits struct {
	// chunk is what a worker asks for at once, and window what all chunks may hold.
	chunk, window int64
	// lead is what the reader's own stream keeps when workers start. It reads that while they connect.
	lead int64
}

// limits returns those that suit the present speed. Small chunks share the work
// evenly and hold little memory, so only a far server gets larger ones.
func (s sizes) limits(g *growth.Growth) limits {
	connections, window := int64(g.Max), min(usualWindow, s.window)
	usual := wholeBlocks(min(max(min(window, s.length)/(2*connections), 1), maxUsualChunk))
	l := limits{chunk: usual, window: window, lead: usual}
	if !s.link.IsFar() {
		return l
	}
	perTrip := int64(g.Rate * s.link.Latency.Seconds())
	wanted := reusedTrips * perTrip
	if s.link.Closes {
		wanted = closedTrips * perTrip
		l.lead = max(min(wanted, maxLead, s.length/4), usual)
	}
	// One chunk is being read while every worker fills another.
	largest := min(s.window, s.length) / (connections + 1)
	l.chunk = max(min(wanted, largest)/blockSize*blockSize, usual)
	l.window = min(max(2*int64(g.Want)*l.chunk, usualWindow), s.window)
	return l
}

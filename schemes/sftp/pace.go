package sftp

import (
	"sync/atomic"
	"time"
)

const (
	minWrite = 4 << 10
	// Few small writes are in flight, so that larger ones can soon take over.
	maxSmallWrites, maxWrites = 8, 64
)

// writePace keeps writes small on a slow link, since their acknowledgements are
// the only sign that an upload is moving.
type writePace struct {
	start        time.Time
	acknowledged atomic.Int64
}

// next returns the length of a write, which should take no more than a second,
// and how many writes may be in flight.
func (p *writePace) next() (length int64, window int) {
	perSecond := 1000 * p.acknowledged.Load() / (time.Since(p.start).Milliseconds() + 1)
	if perSecond >= safeSize {
		return safeSize, maxWrites
	}
	return max(perSecond, minWrite), maxSmallWrites
}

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
	// earlier is the rate of the session's last upload, which holds until this one has its own.
	earlier int64
}

func (p *writePace) perSecond() int64 {
	acknowledged := p.acknowledged.Load()
	if acknowledged == 0 {
		return p.earlier
	}
	return 1000 * acknowledged / (time.Since(p.start).Milliseconds() + 1)
}

// next returns the length of a write, which should take no more than a second,
// and how many writes may be in flight.
func (p *writePace) next() (length int64, window int) {
	perSecond := p.perSecond()
	if perSecond >= safeSize {
		return safeSize, maxWrites
	}
	return max(perSecond, minWrite), maxSmallWrites
}

package sftp

import (
	"sync/atomic"
	"time"
)

const (
	// minWrite is the shortest write, however slow the link.
	minWrite = 4 << 10
	// maxSmallWrites and maxWrites bound the writes in flight. Few are small, so that larger ones can soon take over.
	maxSmallWrites, maxWrites = 8, 64
)

// writePace chooses the length of an upload's writes. They stay small on a slow link, since their acknowledgements
// are the only sign that the upload is moving.
type writePace struct {
	start        time.Time
	acknowledged atomic.Int64
	// earlier is the speed of the session's last upload. It is used until this one has an acknowledgement.
	earlier int64
}

// perSecond returns the upload's speed so far, in bytes a second.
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

// Package segment divides the missing bytes of a file among connections.
//
// It does no I/O, and may assume that a connection writes only what it has claimed.
package segment

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/disk/partfile"
)

const (
	// MinShare is the least that a new connection is opened for.
	MinShare = 256 << 10
	// minSteal is the least that is taken from a slow segment.
	minSteal = 32 << 10
)

type state int

const (
	free state = iota
	opening
	running
)

// Segment is a run of missing bytes. Its bounds move as the plan changes.
type Segment struct {
	// Offset and End are the bounds at the time it was taken.
	Offset, End int64

	next, claimed, end int64 // next <= claimed <= end
	limit              int64 // how far its stream can go
	state              state
	abort              context.CancelFunc
	began              time.Time
}

// Plan holds the missing bytes, in order. It is safe for concurrent use.
//
// Splitting a segment costs nothing until the new part's connection works: a
// stream that reaches the end of its segment runs on into the next, unless that
// is already running. So a server that refuses more connections, or ignores
// ranges, still finishes on the first.
type Plan struct {
	// mu guards the rest, and the unexported fields of every segment.
	mu       sync.Mutex
	segments []*Segment
	size     int64
	missing  int64
	latency  time.Duration
}

// NewPlan returns the plan for a file of that size, given the ranges at hand.
func NewPlan(size int64, have []partfile.Range) *Plan {
	p := &Plan{size: size}
	var at int64
	for _, r := range append(slices.Clip(have), partfile.Range{Offset: size, End: size}) {
		if r.Offset > at {
			p.segments = append(p.segments, &Segment{next: at, claimed: at, end: r.Offset})
			p.missing += r.Offset - at
		}
		at = r.End
	}
	return p
}

// Take returns a segment to open: a free one or, if steal is set, half of the
// one that would end last. It returns nil if none is worth a connection. abort
// is called if a neighbour gets there first.
func (p *Plan) Take(steal bool, abort context.CancelFunc) *Segment {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.segments, func(s *Segment) bool { return s.state == free })
	if i < 0 && steal {
		i = p.splitSlowest()
	}
	if i < 0 {
		return nil
	}
	s := p.segments[i]
	s.Offset, s.End, s.state, s.abort, s.began = s.next, s.end, opening, abort, time.Now()
	return s
}

func (p *Plan) splitSlowest() int {
	// The old connection goes on while the new one is set up.
	setUp := (p.latency + 5*time.Millisecond).Seconds()
	slowest, longest, at := -1, 3*setUp, int64(0)
	for i, s := range p.segments {
		age := time.Since(s.began).Seconds()
		if s.state != running || age < setUp {
			continue
		}
		rate, left := float64(s.next-s.Offset+1)/age, float64(s.end-s.claimed)
		share := int64(left-rate*setUp) / 2
		if left/rate > longest && share >= minSteal {
			slowest, longest, at = i, left/rate, s.end-share
		}
	}
	if slowest < 0 {
		return -1
	}
	p.split(slowest, at)
	return slowest + 1
}

func (p *Plan) split(i int, at int64) {
	s := p.segments[i]
	p.segments = slices.Insert(p.segments, i+1, &Segment{next: at, claimed: at, end: s.end})
	s.end = at
}

// Divide cuts the missing bytes into as many as n segments of like size, and
// returns how many there are.
func (p *Plan) Divide(n int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	shares := slices.Repeat([]int64{1}, len(p.segments))
	for range n - len(p.segments) {
		best, bestShare := -1, int64(MinShare-1)
		for i, s := range p.segments {
			if share := (s.end - s.claimed) / (shares[i] + 1); share > bestShare {
				best, bestShare = i, share
			}
		}
		if best >= 0 {
			shares[best]++
		}
	}
	for i, count := range slices.Backward(shares) {
		s := p.segments[i]
		for share := (s.end - s.claimed) / count; count > 1; count-- {
			p.split(i, s.end-share)
		}
	}
	return len(p.segments)
}

// Start notes that a segment's stream is open and can go as far as limit. It
// returns false if a neighbour has taken the segment over.
func (p *Plan) Start(s *Segment, limit int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.state != opening {
		return false
	}
	p.latency = max(p.latency/2, time.Since(s.began))
	s.state, s.limit, s.began = running, limit, time.Now()
	return true
}

// Claim reserves a segment's bytes up to an offset, and returns how far the
// reservation goes.
func (p *Plan) Claim(s *Segment, upTo int64) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	if upTo > s.end && s.limit > s.end {
		p.absorbNext(s)
	}
	upTo = min(upTo, s.end)
	s.claimed = max(s.claimed, upTo)
	return upTo
}

func (p *Plan) absorbNext(s *Segment) {
	i := slices.Index(p.segments, s) + 1
	if i == len(p.segments) || p.segments[i].next != s.end || p.segments[i].state == running {
		return
	}
	next := p.segments[i]
	if next.state == opening {
		next.abort()
	}
	s.end, next.state = next.end, free
	p.segments = slices.Delete(p.segments, i, i+1)
}

// Wrote notes that a segment's next n bytes are in the file.
func (p *Plan) Wrote(s *Segment, n int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.next += n
	p.missing -= n
}

// Release gives back what is left of a segment. It returns false if a
// neighbour had taken the segment over.
func (p *Plan) Release(s *Segment) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := s.state != free
	s.state, s.claimed = free, s.next
	p.segments = slices.DeleteFunc(p.segments, func(s *Segment) bool { return s.state == free && s.next == s.end })
	return held
}

// Missing returns how many bytes are not yet in the file.
func (p *Plan) Missing() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.missing
}

// Done returns how many bytes are in the file.
func (p *Plan) Done() int64 { return p.size - p.Missing() }

// Idle reports that no segment is left, not even one whose stream has yet to
// confirm its end.
func (p *Plan) Idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.segments) == 0
}

// Prefix returns the offset of the first missing byte.
func (p *Plan) Prefix() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.segments {
		if s.next < s.end {
			return s.next
		}
	}
	return p.size
}

// Have returns the ranges that are in the file.
func (p *Plan) Have() (have []partfile.Range) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var at int64
	for _, s := range p.segments {
		if s.next == s.end {
			continue
		}
		if s.next > at {
			have = append(have, partfile.Range{Offset: at, End: s.next})
		}
		at = s.end
	}
	if at < p.size {
		have = append(have, partfile.Range{Offset: at, End: p.size})
	}
	return have
}

// Package growth decides how many connections a transfer is worth.
//
// It may assume one caller at a time, and takes the time from that caller.
package growth

import "time"

const (
	// Rates over less time than this are mostly noise.
	growthWindow = 250 * time.Millisecond
	// More connections must bring this much more throughput.
	worthwhileGain = 1.25
	// Below this share of the best rate, it is the server that holds a connection back.
	idleShare = 0.25
	// A transfer that will end sooner than this is left alone.
	worthwhileTime = time.Second
)

// Growth doubles the number of connections for as long as that raises throughput,
// and when the network is idle between a server's bursts.
type Growth struct {
	// Want is the number of connections to have, from 1 up to Max.
	Want, Max int

	since    time.Time
	doneThen int64
	best     float64
	isIdle   bool
}

// New starts with one connection, at a time when done bytes are at hand.
func New(limit int, now time.Time, done int64) *Growth {
	return &Growth{Want: 1, Max: limit, since: now, doneThen: done}
}

// Observe takes the transfer's progress, and reports whether Want grew.
func (g *Growth) Observe(now time.Time, done, missing int64) bool {
	elapsed := now.Sub(g.since)
	if elapsed < growthWindow {
		return false
	}
	rate := float64(done-g.doneThen) / elapsed.Seconds()
	g.since, g.doneThen = now, done
	// If a new connection does not end an idle spell, that is an outage or a slower network.
	wasIdle := g.isIdle
	g.isIdle = rate < g.best*idleShare
	promising := rate > g.best*worthwhileGain || g.isIdle && !wasIdle
	endsSoon := float64(missing) < rate*worthwhileTime.Seconds()
	if g.Want >= g.Max || !promising || endsSoon {
		return false
	}
	g.Want, g.best = min(2*g.Want, g.Max), max(g.best, rate)
	return true
}

// Package growth decides how many connections a transfer is worth.
//
// It may assume one caller at a time, and takes the time from that caller.
package growth

import (
	"time"

	"github.com/fetch/fetch/internal/base/link"
)

const (
	// Rates over less time than this are mostly noise.
	growthWindow = 250 * time.Millisecond
	// More connections must bring this much more throughput.
	worthwhileGain = 1.25
	// Below this share of the best rate, it is the server that holds a connection back.
	idleShare = 0.25
	// A transfer that will end sooner than this is left alone.
	worthwhileTime = time.Second

	// A connection to a far server that brings jumpRate bytes a second within jumpWindow is more likely
	// held back by TCP than by the link. The rate is just over 100 Mbit/s.
	jumpRate   = 12 << 20
	jumpWindow = 125 * time.Millisecond
	// New connections pay for their slow start only with this many bytes and round trips to go.
	jumpBytes, jumpTrips = 48 << 20, 32
)

// Growth doubles the number of connections for as long as that raises throughput,
// and when the network is idle between a server's bursts. With a far server and a fast
// connection it jumps to Max instead, since each step would wait for slow start again.
type Growth struct {
	// Want is the number of connections to have, from 1 up to Max.
	Want, Max int
	// Rate is what one connection lately brought, in bytes a second, or 0 before that is known.
	Rate float64

	link     link.Info
	since    time.Time
	doneThen int64
	best     float64
	isIdle   bool
}

// New starts with one connection, at a time when done bytes are at hand.
func New(limit int, server link.Info, now time.Time, done int64) *Growth {
	return &Growth{Want: 1, Max: limit, link: server, since: now, doneThen: done}
}

// Observe takes the transfer's progress, and reports whether Want grew.
func (g *Growth) Observe(now time.Time, done, missing int64) bool {
	elapsed := now.Sub(g.since)
	if elapsed < jumpWindow {
		return false
	}
	rate := float64(done-g.doneThen) / elapsed.Seconds()
	g.Rate = rate / float64(g.Want)
	if g.shouldJump(rate, missing) {
		g.Want = g.Max
		g.Restart(now, done)
		return true
	}
	if elapsed < growthWindow {
		return false
	}
	g.Restart(now, done)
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

// Restart leaves what came before now out of the next rate.
func (g *Growth) Restart(now time.Time, done int64) { g.since, g.doneThen = now, done }

func (g *Growth) shouldJump(rate float64, missing int64) bool {
	isFarAndFast := g.link.IsFar() && g.Rate >= jumpRate
	payback := min(jumpTrips*g.link.Latency, worthwhileTime)
	hasFarToGo := float64(missing) >= max(jumpBytes, rate*payback.Seconds())
	return g.Want < g.Max && isFarAndFast && hasFarToGo
}

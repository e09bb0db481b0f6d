package web

import (
	"sync"
	"time"
)

// maxStarvation is how many stall timeouts a transfer may go without bytes while others get them. A server that
// has forgotten one stream may never stop serving the rest.
const maxStarvation = 20

// streamGroup is the transfers that share HTTP/2 connections to one server. While any of them gets bytes, the
// others are only waiting for bandwidth, so their stall timers are reset too.
type streamGroup struct {
	stallTimeout time.Duration

	// mu guards the rest, and every member's lastProgress.
	mu         sync.Mutex
	members    map[*member]struct{}
	lastReport time.Time
}

// member is one transfer in a streamGroup.
type member struct {
	group        *streamGroup
	alive        func()
	lastProgress time.Time
}

// join adds a transfer, whose stall timer alive resets.
func (g *streamGroup) join(alive func()) *member {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members == nil {
		g.members = map[*member]struct{}{}
	}
	m := &member{group: g, alive: alive, lastProgress: time.Now()}
	g.members[m] = struct{}{}
	return m
}

// leave takes the transfer out of its group. It may be called more than once.
func (m *member) leave() {
	m.group.mu.Lock()
	defer m.group.mu.Unlock()
	delete(m.group.members, m)
}

// noteProgress records that the transfer got bytes, and resets the stall timers of the group.
func (m *member) noteProgress() {
	g := m.group
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	m.lastProgress = now
	if now.Sub(g.lastReport) < g.stallTimeout/16 { // often enough, and cheap for hundreds of streams
		return
	}
	g.lastReport = now
	for other := range g.members {
		if now.Sub(other.lastProgress) < maxStarvation*g.stallTimeout {
			other.alive()
		}
	}
}

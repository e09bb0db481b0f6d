package web

import (
	"sync"
	"time"
)

// maxTurns is how many stall timeouts a transfer may wait for its turn. A server
// that has forgotten one stream may never stop serving others.
const maxTurns = 20

// line is the transfers that share connections to one server. While any of them
// gets bytes, the others are waiting their turn, and have not stalled.
type line struct {
	patience time.Duration

	// mu guards the rest, and every ticket's advanced.
	mu      sync.Mutex
	tickets map[*ticket]struct{}
	roused  time.Time
}

// ticket is one transfer's place in a line.
type ticket struct {
	line     *line
	alive    func()
	advanced time.Time
}

func (l *line) join(alive func()) *ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tickets == nil {
		l.tickets = map[*ticket]struct{}{}
	}
	t := &ticket{line: l, alive: alive, advanced: time.Now()}
	l.tickets[t] = struct{}{}
	return t
}

// leave may be called more than once.
func (t *ticket) leave() {
	t.line.mu.Lock()
	defer t.line.mu.Unlock()
	delete(t.line.tickets, t)
}

// advance notes that the transfer got something.
func (t *ticket) advance() {
	l := t.line
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	t.advanced = now
	if now.Sub(l.roused) < l.patience/16 { // often enough, and cheap for hundreds of streams
		return
	}
	l.roused = now
	for other := range l.tickets {
		if now.Sub(other.advanced) < maxTurns*l.patience {
			other.alive()
		}
	}
}

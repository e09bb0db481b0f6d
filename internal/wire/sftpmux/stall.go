package sftpmux

import "time"

// This file decides whose stall timer runs. Most servers answer in order, so one request that hangs holds up all
// the later ones. Only the call that has waited longest can stall, then, and the others are waiting their turn.

const (
	// checksPerTimeout is how often the waiting calls' timers are restarted, within one stall timeout.
	checksPerTimeout = 8
	// maxDelay is how much longer than two round trips a reply may take before the channel counts as backed up.
	maxDelay = 50 * time.Millisecond
)

// IsBackedUp reports that requests are queueing, at the server or on the way there.
func (c *Conn) IsBackedUp() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.pending) > 0 && time.Since(c.pending[0].sent) > 2*c.roundTrip+maxDelay
}

// RoundTrip returns the shortest time that a reply has taken.
func (c *Conn) RoundTrip() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.roundTrip
}

// IsUnusedFor reports that no call is waiting for the server, and that none has been for that long.
func (c *Conn) IsUnusedFor(d time.Duration) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.firstInLine() == nil && time.Since(c.heard) >= d
}

// NoteArrival records that bytes are arriving below SFTP, where it is not yet known whom they are for.
func (c *Conn) NoteArrival() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard = time.Now()
	if r := c.firstInLine(); r != nil && !r.isOvertaken && !r.call.gotNothing {
		r.call.alive()
	}
}

// notePart records that a reply has arrived in part.
func (c *Conn) notePart(reply Packet) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := c.find(reply); at >= 0 {
		c.noteProgress(c.pending[at].call, reply)
	}
}

func (c *Conn) noteProgress(call *Call, reply Packet) {
	c.heard, call.gotNothing = time.Now(), reply.isEmpty()
	if !call.gotNothing && !call.hasEnded {
		call.alive()
	}
}

// firstInLine returns the oldest request that a call is waiting for, or nil.
func (c *Conn) firstInLine() *request {
	for _, r := range c.pending {
		if !r.call.hasEnded {
			return r
		}
	}
	return nil
}

func (c *Conn) startWatchdog() {
	if c.watchdog == nil {
		c.watchdog = time.AfterFunc(max(c.stallTimeout/checksPerTimeout, time.Millisecond), c.extendWaits)
	}
}

// extendWaits restarts the stall timers of the calls that are waiting their turn.
func (c *Conn) extendWaits() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchdog = nil
	first := c.firstInLine()
	if first == nil {
		return
	}
	for call := range c.calls {
		isWaiting := call != first.call && (call.pending > 0 || call.awaitsRoom)
		if isWaiting && !call.hasEnded && !call.gotNothing {
			call.alive()
		}
	}
	c.startWatchdog()
}

// isHung reports that a request is pending, and that the server has long been silent.
func (c *Conn) isHung() bool {
	if len(c.pending) == 0 {
		return false
	}
	return min(time.Since(c.heard), time.Since(c.pending[0].sent)) > c.stallTimeout/2
}

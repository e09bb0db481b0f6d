// Package link describes the way to a server, as one response has shown it.
package link

import "time"

// farLatency is more than a server on the same network takes.
const farLatency = 8 * time.Millisecond

// Info says what a further request would cost. The zero value is for a server of which nothing is known.
type Info struct {
	// Latency is how long the server took to answer, without the time to connect.
	Latency time.Duration
	// Closes says that the server closes the connection after each response.
	Closes bool
}

// IsFar reports a server so far away that round trips may limit a connection's speed.
func (i Info) IsFar() bool { return i.Latency >= farLatency }

// Of returns what a response's body tells by a method Link, if it has one.
func Of(body any) Info {
	if teller, ok := body.(interface{ Link() Info }); ok {
		return teller.Link()
	}
	return Info{}
}

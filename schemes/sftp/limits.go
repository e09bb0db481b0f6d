package sftp

import (
	"maps"
	"time"
)

const (
	// maxSessions is how many calls share a connection. OpenSSH can usually open 1,024 files.
	maxSessions = 256
	// backOffPeriod is how long a limit stays lowered.
	backOffPeriod = time.Minute
)

// limits are what a server is taken to allow one account.
type limits struct {
	// sessions is for each connection.
	sessions, connections int
	expiry                time.Time
}

func (g *group) limits() limits {
	if l := g.pool.limits[g.account]; time.Now().Before(l.expiry) {
		return l
	}
	return limits{sessions: maxSessions, connections: g.pool.env.Connections}
}

// limitSessions has no more than n calls share a connection, for a while.
func (g *group) limitSessions(n int) {
	l := g.limits()
	l.sessions = min(l.sessions, max(n, 1))
	g.setLimits(l)
}

// limitConnections has no more than n connections opened, for a while.
func (g *group) limitConnections(n int) {
	l := g.limits()
	l.connections = min(l.connections, n)
	g.setLimits(l)
}

func (g *group) setLimits(l limits) {
	now := time.Now()
	maps.DeleteFunc(g.pool.limits, func(_ account, l limits) bool { return now.After(l.expiry) })
	l.expiry = now.Add(backOffPeriod)
	g.pool.limits[g.account] = l
}

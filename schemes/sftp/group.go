package sftp

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// group places the calls of one account. They share a connection until that is busy, and then spread over more.
// The pool's mu guards it.
type group struct {
	pool    *pool
	account account
	// connections are those that sessions use.
	connections []*connection
	waiting     []*place
	// placed counts the sessions of each role.
	placed [writer + 1]int
	// downloads counts those for which [place.isLongDownload] holds, and streams those whose file takes several reads or writes.
	downloads int
	streams   atomic.Int64
	// uploads counts those for which [place.isSmallUpload] holds.
	uploads allowance
	// logins are those under way.
	logins []*login
}

type login struct{ cancel context.CancelFunc }

// admit places the waiting calls that have room, and starts logins for others.
func (g *group) admit() {
	g.connections = slices.DeleteFunc(g.connections, (*connection).IsLost)
	limits, promised := g.limits(), 0
	g.waiting = slices.DeleteFunc(g.waiting, func(pl *place) (isPlaced bool) {
		if !pl.isUrgent && !g.hasRoomFor(pl, limits) {
			return false
		}
		c := g.choose(limits)
		wantsNew := c == nil || pl.size >= largeFile && c.bytes >= largeFile
		mayLogIn := g.mayLogIn(limits, c == nil && pl.isUrgent)
		switch {
		case wantsNew && promised < len(g.logins):
			promised++
		case wantsNew && mayLogIn:
			promised++
			g.startLogin(pl)
		case c != nil:
			if mayLogIn && len(g.logins) < len(g.connections) && c.isBusy() {
				g.startLogin(pl) // for the calls to come
			}
			g.assign(pl, c)
			return true
		}
		return false
	})
}

// hasRoomFor keeps readers from taking every place, and writers too, so that a copy can always get both.
// More long downloads than connections would only take more memory.
func (g *group) hasRoomFor(pl *place, l limits) bool {
	if pl.isLongDownload(pl.size) && g.downloads >= g.pool.env.Connections {
		return false
	}
	if pl.isSmallUpload() && !g.uploads.hasRoomFor(pl.size, g.pool.env.Connections) {
		return false
	}
	return pl.role == brief || g.placed[pl.role] < max(l.sessions*l.connections-1, 1)
}

// choose returns the connection that is best for one more session, or nil if none has room.
func (g *group) choose(l limits) (best *connection) {
	for _, c := range g.connections {
		if c.sessions < l.sessions && (best == nil || compareLoad(c, best) < 0) {
			best = c
		}
	}
	if best != nil && !best.isBusy() {
		return best
	}
	for {
		c, found := g.pool.idle.Get(g.account)
		if !found {
			return best
		}
		if !c.IsLost() {
			g.connections = append(g.connections, c)
			return c
		}
	}
}

func compareLoad(a, b *connection) int {
	switch aIsBusy, bIsBusy := a.isBusy(), b.isBusy(); {
	case aIsBusy && !bIsBusy:
		return 1
	case bIsBusy && !aIsBusy:
		return -1
	}
	return cmp.Or(cmp.Compare(a.bytes/sshWindow, b.bytes/sshWindow), cmp.Compare(a.sessions, b.sessions))
}

// mayLogIn reports that there is room for another connection. The first logs in alone, since servers lock an account
// whose password keeps failing.
func (g *group) mayLogIn(l limits, isUrgent bool) bool {
	if len(g.connections) == 0 {
		return len(g.logins) == 0
	}
	return isUrgent || len(g.connections)+len(g.logins) < l.connections
}

func (g *group) assign(pl *place, c *connection) {
	pl.group, pl.conn, pl.isOnReused, pl.began = g, c, c.isReused, time.Now()
	pl.count(1)
	close(pl.settled)
}

func (g *group) remove(pl *place) {
	if pl.conn == nil {
		g.waiting = slices.DeleteFunc(g.waiting, func(w *place) bool { return w == pl })
		return
	}
	pl.count(-1)
	pl.conn.isReused = true
	if pl.isSmallUpload() {
		g.uploads.learn(pl.size, time.Since(pl.began), pl.conn.RoundTrip())
	}
}

// startLogin logs in on a goroutine of its own, so that the call that asked may leave without failing the others.
func (g *group) startLogin(pl *place) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(pl.ctx))
	l, pool, account, url := &login{cancel}, g.pool, g.account, pl.request.URL
	g.logins = append(g.logins, l)
	go func() {
		defer cancel()
		c, err := pool.login(ctx, account, url)
		pool.update(account, func(g *group) { g.finishLogin(l, c, err) })
	}()
}

func (g *group) finishLogin(l *login, c *connection, err error) {
	at := slices.Index(g.logins, l)
	if at < 0 { // it was cancelled
		if err == nil {
			c.Close()
		}
		return
	}
	g.logins = slices.Delete(g.logins, at, at+1)
	g.connections = slices.DeleteFunc(g.connections, (*connection).IsLost)
	switch {
	case err == nil:
		g.connections = append(g.connections, c)
	case len(g.connections) > 0:
		g.limitConnections(len(g.connections))
		if g.choose(g.limits()) == nil {
			g.fail(err, func(pl *place) bool { return pl.isUrgent })
		}
	case len(g.logins) == 0:
		g.fail(err, func(*place) bool { return true })
	}
}

// fail ends the waits that match with err.
func (g *group) fail(err error, matches func(*place) bool) {
	g.waiting = slices.DeleteFunc(g.waiting, func(pl *place) bool {
		if matches(pl) {
			pl.err = err
			close(pl.settled)
		}
		return pl.err != nil
	})
}

// breakDeadlock makes the newest waiting call urgent, if every session is itself waiting for its caller.
func (g *group) breakDeadlock() {
	isInUse := func(c *connection) bool { return !c.IsUnusedFor(deadlockTimeout) }
	if len(g.waiting) > 0 && len(g.logins) == 0 && !slices.ContainsFunc(g.connections, isInUse) {
		g.waiting[len(g.waiting)-1].isUrgent = true
	}
}

// retireUnused makes idle the connections that no session uses. If no call is left, it ends the logins, and reports that.
func (g *group) retireUnused() (isEmpty bool) {
	if len(g.waiting) > 0 {
		return false
	}
	g.connections = slices.DeleteFunc(g.connections, func(c *connection) bool {
		if c.sessions == 0 {
			c.isReused = true
			g.pool.idle.Put(g.account, c)
		}
		return c.sessions == 0
	})
	if g.placed != [len(g.placed)]int{} {
		return false
	}
	for _, l := range g.logins {
		l.cancel()
	}
	return true
}

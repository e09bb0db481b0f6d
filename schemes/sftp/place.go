package sftp

import (
	"context"
	"errors"
	"time"

	"github.com/fetch/fetch/schemes"
)

const (
	// sshWindow is how many bytes a connection can have in flight.
	sshWindow = 2 << 20
	// topSpeed is the bytes a millisecond for which an account's connections have enough in flight between them.
	topSpeed = 300 << 10
	// longFile is the size from which bytes cost more than round trips.
	longFile = 256 << 10
	// largeFile is the size from which a file is worth the wait for a login, to have a window and a core to itself.
	largeFile = 16 << 20
)

// errOutgrown has a call start again, now that its size is known.
var errOutgrown = errors.New("the file is too large for its place")

// role is what a call does. A copy between two URLs has a reader and a writer, of which one waits for the other.
type role int

const (
	// brief is a call that waits only for the server.
	brief role = iota
	reader
	writer
)

// need is what a call asks of a connection.
type need struct {
	role role
	// size is how many bytes it will move, as far as that is known.
	size int64
}

// place is a call's share of a connection, or its wait for one. The pool's mu guards it.
type place struct {
	need
	ctx     context.Context
	request *schemes.Request
	account account
	// isUrgent says that it must not wait for other calls, even if that takes more connections than the limit.
	isUrgent bool

	// settled is closed once err is set, or the others.
	settled chan struct{}
	group   *group
	conn    *connection
	err     error
	// isOnReused is the connection's isReused at that time.
	isOnReused bool
	began      time.Time
}

// count adds the place to the load of its connection and its group, or with -1 takes it away.
func (pl *place) count(n int) {
	pl.conn.sessions += n
	pl.conn.bytes += int64(n) * min(pl.size, largeFile)
	pl.group.placed[pl.role] += n
	if pl.isLongDownload(pl.size) {
		pl.group.downloads += n
	}
	if pl.isSmallUpload() {
		pl.group.uploads.count(n, pl.size)
	}
	if pl.size > safeSize {
		pl.conn.streams.Add(int64(n))
		pl.group.streams.Add(int64(n))
	}
}

func (pl *place) isSmallUpload() bool { return pl.role == writer && pl.size <= smallUpload }

// isLongDownload reports that the call reads a long file, if it has that size, and to its end without a pause.
func (pl *place) isLongDownload(size int64) bool {
	return pl.role == reader && size >= longFile && !pl.request.Paced
}

// grow records the size of the file that the call is about to read. If that was not known, and it would
// have had the call wait or go elsewhere, grow fails with errOutgrown.
func (pl *place) grow(size int64) error {
	g := pl.group
	wantsOwn := size >= largeFile && pl.conn.bytes >= largeFile && g.limits().connections > 1
	mustWait := pl.isLongDownload(size) && g.downloads >= g.pool.env.Connections
	isOutgrown := pl.size == 0 && (wantsOwn || mustWait)
	pl.count(-1)
	pl.size = size
	pl.count(1)
	if isOutgrown {
		return errOutgrown
	}
	return nil
}

// window returns how many bytes the file may have in flight. The files share what the distance calls for, which bounds their memory.
func (pl *place) window() int64 {
	total := max(topSpeed*pl.conn.RoundTrip().Milliseconds(), sshWindow)
	share := min(sshWindow/max(pl.conn.streams.Load(), 1), total/max(pl.group.streams.Load(), 1))
	return max(share, safeSize)
}

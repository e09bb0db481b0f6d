package sftp

import "time"

const (
	// smallUpload is the size up to which a run may start many uploads at once. It equals transfer.SmallUpload, which no handler may import.
	smallUpload = 256 << 10
	// firstAllowance takes 8 seconds at 128 kbit/s, and maxAllowance bounds the memory.
	firstAllowance, maxAllowance = 128 << 10, 4 << 20
	// An upload is quick if it takes quickTime at most, beside its quickTrips round trips.
	quickTime, quickTrips = time.Second, 10
)

// allowance is how many bytes of small files may be on their way to a server. It grows while uploads prove quick. On
// a slow link, many at once would all finish last, and each wait so long for its share as to seem stalled.
type allowance struct {
	// files and bytes are those under way, and gained is what quick ones have added to firstAllowance.
	files         int
	bytes, gained int64
}

// hasRoomFor lets in as many files as connections, whatever their size.
func (a *allowance) hasRoomFor(size int64, connections int) bool {
	return a.files < connections || a.bytes+size <= firstAllowance+a.gained
}

// count adds an upload, or with -1 takes it away.
func (a *allowance) count(n int, size int64) { a.files, a.bytes = a.files+n, a.bytes+int64(n)*size }

// learn takes how long an upload lasted.
func (a *allowance) learn(size int64, took, roundTrip time.Duration) {
	if took <= quickTime+quickTrips*roundTrip {
		a.gained = min(a.gained+3*size, maxAllowance-firstAllowance)
	} else {
		a.gained = max(a.gained-size, 0)
	}
}

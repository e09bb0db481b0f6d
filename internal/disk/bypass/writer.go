package bypass

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

const (
	// A stream is fast if it brings fastWindow bytes within fastTime. A slower one
	// gains nothing, and its file is better left in the cache for its next reader.
	fastWindow = 4 << 20
	fastTime   = 16 * time.Millisecond
)

// Writer writes one stream: through the cache until it proves fast, and then by a lane.
type Writer struct {
	file *File

	// mu guards the rest against Settle.
	mu sync.Mutex
	// lane is nil while offset is where the next byte goes.
	lane   *lane
	offset int64

	windowStart time.Time
	windowBytes int
}

// Writer returns one that starts at offset. The caller closes it.
func (f *File) Writer(offset int64) *Writer {
	w := &Writer{file: f, offset: offset, windowStart: time.Now()}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writers = append(f.writers, w)
	return w
}

// Room returns memory in which to gather the bytes of the next Write, which saves
// copying them. It may be empty.
func (w *Writer) Room() []byte {
	if w.lane == nil {
		return nil
	}
	return w.lane.room()
}

// Write accepts p. The bytes are in the file after Close or [File.Settle].
func (w *Writer) Write(p []byte) (n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for n < len(p) && err == nil {
		var more int
		if w.lane == nil {
			more, err = w.writeThrough(p[n:])
		} else {
			more = w.lane.gather(p[n:])
		}
		n += more
		if !w.file.Pays() {
			w.leaveLane()
		}
		err = cmp.Or(err, w.file.failure())
	}
	return n, err
}

// writeThrough writes up to the end of a window, and there decides whether to take a lane.
func (w *Writer) writeThrough(p []byte) (int, error) {
	left := fastWindow - int(w.offset%fastWindow)
	n, err := w.file.cached.WriteAt(p[:min(len(p), left)], w.offset)
	w.offset += int64(n)
	w.windowBytes += n
	if n < left {
		return n, err
	}
	isFast := w.windowBytes == fastWindow && time.Since(w.windowStart) <= fastTime
	w.windowStart, w.windowBytes = time.Now(), 0
	if isFast && w.file.Pays() {
		w.lane = newLane(w.file, w.offset)
	}
	return n, err
}

func (w *Writer) settle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lane != nil {
		w.lane.settle()
	}
}

func (w *Writer) leaveLane() {
	if w.lane != nil {
		w.offset = w.lane.close()
		w.lane = nil
	}
}

// Close writes what is left.
func (w *Writer) Close() error {
	w.mu.Lock()
	w.leaveLane()
	w.mu.Unlock()
	f := w.file
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writers = slices.DeleteFunc(f.writers, func(other *Writer) bool { return other == w })
	return f.failure()
}

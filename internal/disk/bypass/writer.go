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

// Writer writes one stream: through the cache until it proves fast, and then directly, through a ring.
type Writer struct {
	file *File

	// mu guards the rest against Flush.
	mu sync.Mutex
	// ring is nil while offset is where the next byte goes.
	ring   *ring
	offset int64

	windowStart time.Time
	windowBytes int
}

// Writer returns a writer that starts at offset. The caller closes it.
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
	if w.ring == nil {
		return nil
	}
	return w.ring.room()
}

// Write accepts p. The bytes are in the file after Close or [File.Flush].
func (w *Writer) Write(p []byte) (n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for n < len(p) && err == nil {
		var more int
		if w.ring == nil {
			more, err = w.writeWindow(p[n:])
		} else {
			more = w.ring.add(p[n:])
		}
		n += more
		if !w.file.Enabled() {
			w.closeRing()
		}
		err = cmp.Or(err, w.file.failure())
	}
	return n, err
}

// writeWindow writes through the cache, up to the next multiple of fastWindow.
// There it switches to a ring if the stream was fast.
func (w *Writer) writeWindow(p []byte) (int, error) {
	left := fastWindow - int(w.offset%fastWindow)
	n, err := w.file.cached.WriteAt(p[:min(len(p), left)], w.offset)
	w.offset += int64(n)
	w.windowBytes += n
	if n < left {
		return n, err
	}
	isFast := w.windowBytes == fastWindow && time.Since(w.windowStart) <= fastTime
	w.windowStart, w.windowBytes = time.Now(), 0
	if isFast && w.file.Enabled() {
		w.ring = newRing(w.file, w.offset)
	}
	return n, err
}

func (w *Writer) flush() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ring != nil {
		w.ring.flush()
	}
}

func (w *Writer) closeRing() {
	if w.ring != nil {
		w.offset = w.ring.close()
		w.ring = nil
	}
}

// Close writes what is left.
func (w *Writer) Close() error {
	w.mu.Lock()
	w.closeRing()
	w.mu.Unlock()
	f := w.file
	f.mu.Lock()
	defer f.mu.Unlock()
	f.writers = slices.DeleteFunc(f.writers, func(other *Writer) bool { return other == w })
	return f.failure()
}

package disk

import (
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"sync"
	"unsafe"
)

// watchBlock is how much is read and hashed at once. One check of the file's size and time then serves many small reads.
const watchBlock = 256 << 10

var (
	watchBuffers = sync.Pool{New: func() any { return new([watchBlock]byte) }}
	watchSeed    = maphash.MakeSeed()
)

// Watched reads a file in order, and can then tell whether the bytes were all of one version. It reads ahead.
//
// A write that puts the size and the time back shows only in the [Version]. But so does a chmod, a link or a
// rename. So it hashes what it reads, and reads that again if the version alone has changed.
type Watched struct {
	file    *os.File
	opened  fs.FileInfo
	version string
	// sum is the hash of the bytes from start to next, in blocks. The reading stops at limit, unless that is 0.
	start, next, limit int64
	sum                uint64
	// isStrict says that any new version counts as a write.
	isStrict bool

	// ahead is the part of buffer that Read has yet to give. err follows it.
	ahead  []byte
	buffer *[watchBlock]byte
	err    error
}

// Watch returns a reader of file, which is at offset, up to limit or, if that is 0, to its end. opened and version describe the file before any read.
func Watch(file *os.File, opened fs.FileInfo, version string, offset, limit int64) Watched {
	return Watched{file: file, opened: opened, version: version, start: offset, next: offset, limit: limit}
}

func (w *Watched) Read(p []byte) (n int, err error) {
	if len(w.ahead) == 0 && w.err == nil {
		if want := w.nextSize(); len(p) >= want {
			n = w.readBlock(p[:want])
			return n, w.err
		}
		w.buffer = watchBuffers.Get().(*[watchBlock]byte)
		w.ahead = w.buffer[:w.readBlock(w.buffer[:w.nextSize()])]
	}
	n = copy(p, w.ahead)
	if w.ahead = w.ahead[n:]; len(w.ahead) > 0 {
		return n, nil
	}
	w.dropBuffer()
	return n, w.err
}

func (w *Watched) dropBuffer() {
	if w.buffer != nil {
		watchBuffers.Put(w.buffer)
		w.buffer, w.ahead = nil, nil
	}
}

// nextSize returns how many bytes to ask for. At the end of the file that is one more than is left, to learn that there are no more.
func (w *Watched) nextSize() int {
	switch size := w.opened.Size(); {
	case w.limit > 0:
		return int(min(w.limit-w.next, watchBlock))
	case w.next < size:
		return int(min(size-w.next+1, watchBlock))
	}
	return watchBlock
}

// readBlock fills block unless the file ends, and hashes it. It leaves any error in w.err.
func (w *Watched) readBlock(block []byte) (filled int) {
	for filled < len(block) && w.err == nil {
		var n int
		n, w.err = w.file.Read(block[filled:])
		filled, w.next = filled+n, w.next+int64(n)
		stopsAtSize := filled < len(block) && w.next == w.opened.Size()
		if w.err == nil && n > 0 && (stopsAtSize || w.next == w.limit) {
			w.err = io.EOF
		}
	}
	if !w.isStrict {
		w.sum = addBlock(w.sum, block[:filled])
	}
	return filled
}

// addBlock hashes block as a string, which is five times as fast as [maphash.Bytes] and keeps no reference to it.
func addBlock(sum uint64, block []byte) uint64 {
	if len(block) == 0 {
		return sum
	}
	text := unsafe.String(unsafe.SliceData(block), len(block))
	return maphash.Comparable(watchSeed, [2]uint64{sum, maphash.Comparable(watchSeed, text)})
}

// Offset returns how far the file has been read, which may be further than Read has given.
func (w *Watched) Offset() int64 { return w.next }

// BeStrict makes any new version count as a write. It is for a caller that uses other bytes of the file than those of Read.
func (w *Watched) BeStrict() { w.isStrict = true }

// BareFile returns the file, at the first byte that Read has not given, for a copy by the kernel. It calls BeStrict, since those bytes are not hashed.
func (w *Watched) BareFile() (*os.File, error) {
	w.BeStrict()
	unread := int64(len(w.ahead))
	if unread == 0 {
		return w.file, nil
	}
	w.dropBuffer()
	w.next, w.err = w.next-unread, nil
	_, err := w.file.Seek(-unread, io.SeekCurrent)
	return w.file, err
}

// IsUntouched is a cheap check that the file has not changed in any way since it was opened. If it reports false, that proves nothing.
func (w *Watched) IsUntouched() bool { return isUntouched(w.file, w.opened) }

// WasWritten reports that the file, which now describes, no longer has the bytes that were read, or
// has another size or time. If it has to read them again, it calls alive as that advances.
func (w *Watched) WasWritten(now fs.FileInfo, alive func()) (bool, error) {
	if ShowsWrite(w.opened, now) {
		return true, nil
	}
	version := Version(w.file, now)
	if isSame := version == w.version; isSame || w.isStrict {
		return !isSame, nil
	}
	buffer := watchBuffers.Get().(*[watchBlock]byte)
	defer watchBuffers.Put(buffer)
	var again uint64
	for offset := w.start; offset < w.next; offset += watchBlock {
		alive()
		n, err := w.file.ReadAt(buffer[:min(watchBlock, w.next-offset)], offset)
		if err != nil && err != io.EOF { // a file that is shorter now gets another hash
			return false, err
		}
		again = addBlock(again, buffer[:n])
	}
	if again != w.sum {
		return true, nil
	}
	w.version = version
	return false, nil
}

// ShowsWrite reports that a file has another size or modification time than before.
func ShowsWrite(before, now fs.FileInfo) bool {
	return now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime())
}

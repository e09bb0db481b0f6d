// Package holdback delays output to a pipe until it is verified, since
// whatever reads it, such as a shell, may act on them at once.
//
// It assumes that its source reports a failed check as an error, at the latest
// in place of io.EOF.
package holdback

import (
	"context"
	"io"
	"net"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/spool"
	"github.com/fetch/fetch/schemes"
)

const (
	// maxInMemory is how much is held without a temporary file. The rest goes to a spool.
	maxInMemory = 32 << 20
	copyBlock   = 256 << 10
)

// Copy calls produce, buffers all that it writes, and passes that on to w only if
// produce succeeds. It returns the number of bytes that w took.
func Copy(ctx context.Context, w io.Writer, produce func(io.Writer) error) (int64, error) {
	h := &holder{discards: w == io.Discard}
	defer h.close()
	if err := produce(h); err != nil {
		return 0, err
	}
	if h.discards {
		return h.size, nil
	}
	return h.writeTo(ctx, w)
}

type holder struct {
	// discards says that nobody will read the bytes, so they are only counted.
	discards bool
	size     int64
	// inMemory is in pieces, so that growing it needs no second copy.
	inMemory net.Buffers
	// onDisk is nil while all the bytes fit in memory.
	onDisk *spool.File
}

func (h *holder) Write(p []byte) (_ int, err error) {
	h.size += int64(len(p))
	switch {
	case h.discards:
		return len(p), nil
	case h.size <= maxInMemory:
		h.inMemory = append(h.inMemory, append([]byte(nil), p...))
		return len(p), nil
	case h.onDisk == nil:
		if h.onDisk, err = spool.New(); err != nil {
			return 0, err
		}
	}
	return h.onDisk.Write(p)
}

func (h *holder) writeTo(ctx context.Context, w io.Writer) (int64, error) {
	first, err := h.inMemory.WriteTo(w)
	if err != nil || h.onDisk == nil {
		return first, fault.Local(err)
	}
	rest := pause.UntilDone(ctx, io.NewSectionReader(h.onDisk, 0, h.size-first))
	n, err := io.CopyBuffer(struct{ io.Writer }{w}, rest, make([]byte, copyBlock))
	if err != nil && ctx.Err() != nil {
		return first + n, ctx.Err()
	}
	return first + n, fault.Local(err)
}

func (h *holder) close() {
	if h.onDisk != nil {
		h.onDisk.Close()
	}
}

// Reader verifies its source before it returns the last bytes, since many
// callers, and servers that were given a length, stop once they have enough.
type Reader struct {
	source       io.Reader
	length, read int64
	verify       func() error
	err          error
	// surplus takes a byte past the end.
	surplus [1]byte
}

// NewReader returns a reader of source, which has that length or -1. It ends in
// io.EOF only if source ends there, and verify then returns nil.
func NewReader(source io.Reader, length int64, verify func() error) *Reader {
	return &Reader{source: source, length: length, verify: verify}
}

func (r *Reader) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.source.Read(p)
	r.read += int64(n)
	if err == nil && r.read == r.length {
		err = r.readEnd()
	}
	overran := r.length >= 0 && r.read > r.length
	if err == io.EOF || overran { //nolint:errorlint // only a bare EOF is a clean end
		err = r.finish()
	}
	r.err = err
	hasLastBytes := r.length >= 0 && r.read >= r.length
	if failed := err != nil && err != io.EOF; failed && hasLastBytes { //nolint:errorlint // as above
		return 0, err
	}
	return n, err
}

func (r *Reader) readEnd() error {
	n, err := io.ReadFull(r.source, r.surplus[:])
	r.read += int64(n)
	return err
}

// finish returns the error in which the reader ends: io.EOF if all is well.
func (r *Reader) finish() error {
	if r.length >= 0 && r.read != r.length {
		return fault.New(schemes.ErrChanged, "the source changed: it was %d bytes long at first", r.length)
	}
	if err := r.verify(); err != nil {
		return err
	}
	return io.EOF
}

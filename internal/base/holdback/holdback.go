// Package holdback keeps bytes from a pipe until they are verified, since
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
)

const (
	// maxInMemory is how much is held without a temporary file. The rest goes to a spool.
	maxInMemory = 32 << 20
	copyBlock   = 256 << 10
)

// Copy has produce write content of any length, and passes it on to w only if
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
	return h.release(ctx, w)
}

type holder struct {
	// discards says that nobody will read the bytes, so they are only counted.
	discards bool
	size     int64
	// start is in pieces, so that growing it needs no second copy.
	start net.Buffers
	// rest is nil while all the bytes fit in start.
	rest *spool.File
}

func (h *holder) Write(p []byte) (_ int, err error) {
	h.size += int64(len(p))
	switch {
	case h.discards:
		return len(p), nil
	case h.size <= maxInMemory:
		h.start = append(h.start, append([]byte(nil), p...))
		return len(p), nil
	case h.rest == nil:
		if h.rest, err = spool.New(); err != nil {
			return 0, err
		}
	}
	return h.rest.Write(p)
}

func (h *holder) release(ctx context.Context, w io.Writer) (int64, error) {
	first, err := h.start.WriteTo(w)
	if err != nil || h.rest == nil {
		return first, fault.Local(err)
	}
	rest := pause.UntilDone(ctx, io.NewSectionReader(h.rest, 0, h.size-first))
	n, err := io.CopyBuffer(struct{ io.Writer }{w}, rest, make([]byte, copyBlock))
	if err != nil && ctx.Err() != nil {
		return first + n, ctx.Err()
	}
	return first + n, fault.Local(err)
}

func (h *holder) close() {
	if h.rest != nil {
		h.rest.Close()
	}
}

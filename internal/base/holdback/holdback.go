// Package holdback keeps bytes from a pipe until they are verified, since
// whatever reads it, such as a shell, may act on them at once.
//
// It assumes that its source reports a failed check as an error, at the latest
// in the place of its end.
package holdback

import (
	"io"
	"net"

	"github.com/fetch/fetch/internal/base/fault"
)

// Limit is the most that is held back. Longer content is passed on as it comes.
const Limit = 32 << 20

// Copy has produce write content, and passes it on to w only if produce succeeds
// or has really written more than the limit. It returns the number
// of bytes that w took.
func Copy(w io.Writer, produce func(io.Writer) error) (int64, error) {
	h := &holder{out: w}
	err := produce(h)
	if err == nil {
		err = h.release()
	}
	return h.written, err
}

type holder struct {
	out     io.Writer
	flowing bool
	// held is in pieces, so that growing it needs no second copy.
	held              net.Buffers
	received, written int64
}

func (h *holder) Write(p []byte) (int, error) {
	h.received += int64(len(p))
	if !h.flowing && h.received <= Limit {
		h.held = append(h.held, append([]byte(nil), p...))
		return len(p), nil
	}
	err := h.release()
	if err != nil {
		return 0, err
	}
	n, err := h.out.Write(p)
	h.written += int64(n)
	return n, fault.Local(err)
}

func (h *holder) release() error {
	n, err := h.held.WriteTo(h.out)
	h.written += n
	h.flowing = true
	return fault.Local(err)
}

package download

import (
	"context"
	"hash"
	"io"
	"sync/atomic"

	"github.com/fetch/fetch/internal/checksum"
	"github.com/fetch/fetch/internal/fault"
)

// A block this size stays in the processor's cache between read and hash.
const hashBlock = 128 << 10

// hasher reads a file back as it grows. So the checksum judges what is really
// in the file, whatever the order in which it arrived, and on another core.
type hasher struct {
	sum    checksum.Sum
	hash   hash.Hash
	file   io.ReaderAt
	buffer []byte
	at     atomic.Int64
}

func newHasher(sum checksum.Sum, file io.ReaderAt) *hasher {
	return &hasher{sum: sum, hash: sum.New(), file: file}
}

// catchUp hashes the file as far as end.
func (h *hasher) catchUp(ctx context.Context, end int64) error {
	for at := h.at.Load(); at < end && ctx.Err() == nil; at = h.at.Load() {
		n := min(end-at, hashBlock)
		if int64(len(h.buffer)) < n {
			h.buffer = make([]byte, n)
		}
		if _, err := h.file.ReadAt(h.buffer[:n], at); err != nil {
			return fault.New(fault.ErrLocal, "cannot read the file back for its checksum: %w", err)
		}
		h.hash.Write(h.buffer[:n])
		h.at.Add(n)
	}
	return ctx.Err()
}

// follow hashes as far as prefix after each signal, until ctx ends. An error
// is left for the last catchUp to meet again.
func (h *hasher) follow(ctx context.Context, grew <-chan struct{}, prefix func() int64) {
	for h.catchUp(ctx, prefix()) == nil {
		select {
		case <-grew:
		case <-ctx.Done():
		}
	}
}

func (h *hasher) verify() error { return h.sum.Verify(h.hash) }

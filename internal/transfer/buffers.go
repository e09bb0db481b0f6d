package transfer

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"golang.org/x/sync/semaphore"

	"github.com/fetch/fetch/internal/dispatch"
)

const (
	// An upload to a store holds whole parts in memory, up to maxParts, unless it is shorter than one.
	usualPart, maxParts = 8 << 20, 40 << 20
	// maxBuffered is for all the uploads of one run. It lets two large ones go at once, since one alone leaves a far link idle between its parts.
	maxBuffered = 2 * maxParts
)

// SmallUpload is the size up to which uploads may be as many as a store allows. Each is held in memory.
const SmallUpload = 256 << 10

// Buffers bounds what the uploads of one run to a store hold in memory. A copy on the server holds nothing.
type Buffers struct{ bytes *semaphore.Weighted }

// NewBuffers returns the bound for one run.
func NewBuffers() *Buffers { return &Buffers{semaphore.NewWeighted(maxBuffered)} }

// reserve waits for the room that an upload of that size needs. The size is -1 if it is unknown.
func (b *Buffers) reserve(ctx context.Context, size int64) (release func(), err error) {
	if size >= 0 && size <= SmallUpload { // or it would wait behind a large one
		return func() {}, nil
	}
	if size < 0 || size > maxParts {
		size = maxParts
	} else if size > usualPart {
		size = (size + usualPart - 1) / usualPart * usualPart
	}
	return func() { b.bytes.Release(size) }, b.bytes.Acquire(ctx, size)
}

// reserveFor waits for the room that the payload needs. If its size is unknown, it reads enough to see whether it is small.
func (b *Buffers) reserveFor(ctx context.Context, payload *dispatch.Payload) (release func(), err error) {
	if payload.Size >= 0 {
		return b.reserve(ctx, payload.Size)
	}
	start, err := io.ReadAll(io.LimitReader(payload.Body, SmallUpload+1))
	if err == nil && len(start) > SmallUpload {
		payload.Body = io.MultiReader(bytes.NewReader(start), payload.Body)
		return b.reserve(ctx, -1)
	}
	payload.Body = io.MultiReader(bytes.NewReader(start), endedReader{cmp.Or(err, io.EOF)})
	return b.reserve(ctx, int64(len(start)))
}

// endedReader repeats how a source ended, so that the upload can retry a failure.
type endedReader struct{ err error }

func (r endedReader) Read([]byte) (int, error) { return 0, r.err }

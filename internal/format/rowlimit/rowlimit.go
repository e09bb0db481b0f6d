// Package rowlimit bounds a listing that is read row by row, so that neither
// one endless row nor endless rows can use up the memory.
package rowlimit

import (
	"io"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const (
	maxRowBytes = 1 << 20
	// usualRowBytes is allowed for each row on top of [schemes.MaxListing], since a million of WebDAV's pass that.
	usualRowBytes = 1 << 10
)

// Reader fails with [schemes.ErrTooLarge] at a limit.
type Reader struct {
	source         io.Reader
	rows, rowBytes int
	bytes          int64
	err            error
}

// New returns a reader that is at the first row of source.
func New(source io.Reader) *Reader { return &Reader{source: source} }

// EndRow says that a row has been decoded.
func (r *Reader) EndRow() {
	r.rows++
	r.rowBytes = 0
}

// Err returns the failure of the source or the limit that was reached, if any. A
// decoder would report either as a fault of syntax.
func (r *Reader) Err() error { return r.err }

func (r *Reader) Read(p []byte) (int, error) {
	if r.err == nil {
		r.err = r.checkLimits()
	}
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.source.Read(p[:min(len(p), maxRowBytes)])
	r.rowBytes += n
	r.bytes += int64(n)
	if err != nil && err != io.EOF {
		r.err = fault.Cut(err)
	}
	return n, err
}

func (r *Reader) checkLimits() error {
	switch {
	case r.rows > MaxEntries+1: // WebDAV has a row for the folder itself
		return ErrTooMany
	case r.rowBytes > maxRowBytes:
		return fault.New(schemes.ErrTooLarge, "an entry of the listing is over the limit of %d bytes", maxRowBytes)
	case r.bytes > schemes.MaxListing+int64(r.rows)*usualRowBytes:
		return fault.New(schemes.ErrTooLarge, "the listing is over the limit of %d MiB and 1 KiB for each entry", schemes.MaxListing>>20)
	}
	return nil
}

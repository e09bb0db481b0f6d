// Package rowlimit bounds a listing that is read row by row, so that neither
// one endless row nor endless rows can use up the memory.
package rowlimit

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"unsafe"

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

// EachElement decodes each child of an XML document's root, and gives it to use with
// its name. It fails unless the root has that name, and is closed.
func EachElement[T any](r *Reader, root xml.Name, use func(name xml.Name, row T) error) error {
	decoder := xml.NewDecoder(r)
	// Whatever is declared, ASCII passes, and what is no UTF-8 fails.
	decoder.CharsetReader = func(_ string, text io.Reader) (io.Reader, error) { return text, nil }
	first, err := nextElement(decoder)
	if err != nil {
		return err
	}
	if first == nil || first.Name != root {
		return fmt.Errorf("its root is not %s%s", root.Space, root.Local)
	}
	for {
		child, err := nextElement(decoder)
		if err != nil || child == nil {
			return err
		}
		var row T
		if err := decoder.DecodeElement(&row, child); err != nil {
			return err
		}
		if err := use(child.Name, row); err != nil {
			return err
		}
		r.EndRow()
	}
}

// nextElement returns nil at the end of the enclosing one.
func nextElement(decoder *xml.Decoder) (*xml.StartElement, error) {
	for {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		switch element := token.(type) {
		case xml.StartElement:
			return &element, nil
		case xml.EndElement:
			return nil, nil
		}
	}
}

const (
	// MaxEntries is the most entries of a listing that is held whole.
	MaxEntries = 1_200_000
	// MaxMemory is the most bytes that such a listing may occupy. It leaves a
	// process room to collect its garbage within 512 MiB.
	MaxMemory = 384 << 20
	// MaxRawMemory is the most bytes for a listing in a protocol's own form, of which there may be two at once.
	MaxRawMemory = MaxMemory / 2

	// A slice of more than maxCopiedRows grows to its full size at once, since
	// each copy needs the memory twice.
	maxCopiedRows = 1 << 18
)

// ErrTooMany reports a listing of over [MaxEntries].
var ErrTooMany = fault.New(schemes.ErrTooLarge, "the listing is over the limit of %d entries", MaxEntries)

// Budget counts the memory that one listing holds.
type Budget struct {
	// Limit is in bytes. 0 means [MaxMemory].
	Limit int
	spent int
}

// Spend counts bytes that are about to be held, or gives them back if negative.
func (b *Budget) Spend(bytes int) error {
	limit := cmp.Or(b.Limit, MaxMemory)
	if b.spent += bytes; b.spent > limit {
		return fault.New(schemes.ErrTooLarge, "the listing is over the limit of %d MiB in memory", limit>>20)
	}
	return nil
}

// TextCost returns the memory that the strings take, each of which the allocator rounds up.
func TextCost(texts ...string) (bytes int) {
	for _, text := range texts {
		if text != "" {
			bytes += len(text) + len(text)/8 + 8
		}
	}
	return bytes
}

// Append adds a row that points to cost bytes, unless that would pass a limit.
func Append[T any](budget *Budget, rows []T, row T, cost int) ([]T, error) {
	if len(rows) == MaxEntries {
		return rows, ErrTooMany
	}
	room := cap(rows)
	if len(rows) == room {
		if room = max(2*room, 8); room > maxCopiedRows {
			room = MaxEntries
		}
	}
	if err := budget.Spend(cost + (room-cap(rows))*int(unsafe.Sizeof(row))); err != nil {
		return rows, err
	}
	if room > cap(rows) {
		rows = append(make([]T, 0, room), rows...)
	}
	return append(rows, row), nil
}

// Convert turns the rows of a protocol into entries, unless those would pass a limit.
// It clears rows, and frees them as it goes, so that the two forms are not both held whole.
func Convert[T any](rows []T, describe func(T) schemes.Info) ([]schemes.Info, error) {
	const chunkRows = 4096
	var budget Budget
	for _, row := range rows {
		if err := budget.Spend(int(unsafe.Sizeof(schemes.Info{})) + EntryCost(describe(row))); err != nil {
			return nil, err
		}
	}
	count := len(rows)
	var chunks [][]T
	for chunk := range slices.Chunk(rows, chunkRows) {
		chunks = append(chunks, slices.Clone(chunk))
		clear(chunk)
	}
	entries := make([]schemes.Info, 0, count)
	for i := range chunks {
		for _, row := range chunks[i] {
			entries = append(entries, compact(describe(row)))
		}
		chunks[i] = nil
	}
	return entries, nil
}

// Package rowlimit bounds a listing that is read row by row, so that neither
// one endless row nor endless rows can use up the memory.
package rowlimit

import (
	"encoding/xml"
	"fmt"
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

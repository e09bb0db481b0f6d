package rowlimit

import (
	"encoding/xml"
	"fmt"
	"io"
)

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

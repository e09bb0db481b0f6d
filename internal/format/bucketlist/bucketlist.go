// Package bucketlist reads the XML in which object stores list their keys.
//
// It assumes that its caller has bounded the size of a page.
package bucketlist

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Page is one page of a listing.
type Page struct {
	Items []Item
	// Next is the parameter that asks for the next page. It is zero on the last.
	Next uri.Param
	// CutShort says that there is more, though the store gave no way to ask for it.
	CutShort bool
}

// Item is an object or a folder.
type Item struct {
	// Key is whole and decoded. A folder's ends in a slash.
	Key      string
	IsFolder bool

	// Size is -1 if the store left it out.
	Size    int64
	ModTime time.Time
	// Version is the ETag without its quotes, or the like.
	Version   string
	MediaType string
	// Digest is as in [schemes.Info].
	Digest string
}

// maxItems is fifty times the longest page that a store sends.
const maxItems = 250_000

func decode[T any](text []byte) (document T, err error) {
	rows := rowlimit.New(bytes.NewReader(text))
	err = xml.NewTokenDecoder(&itemCounter{source: xml.NewDecoder(rows), rows: rows}).Decode(&document)
	if err != nil && !errors.Is(err, schemes.ErrTooLarge) {
		err = &schemes.StatusError{Message: fmt.Sprintf("the reply is no listing of a bucket: %.200v", err)}
	}
	return document, err
}

// itemCounter bounds the number and the size of a page's items, since a short element can take much memory.
type itemCounter struct {
	source       *xml.Decoder
	rows         *rowlimit.Reader
	depth, items int
}

func (c *itemCounter) Token() (xml.Token, error) {
	const deepestItem = 3
	token, err := c.source.RawToken()
	switch element := token.(type) {
	case xml.StartElement:
		c.depth++
	case xml.EndElement:
		if c.depth--; c.depth < deepestItem && isItem(element.Name.Local) {
			c.items++
			c.rows.EndRow()
		}
	}
	if c.items > maxItems {
		return nil, fault.New(schemes.ErrTooLarge, "a page of the listing is over the limit of %d entries", maxItems)
	}
	return token, err
}

func isItem(element string) bool {
	return element == "Contents" || element == "CommonPrefixes" || element == "Blob" || element == "BlobPrefix"
}

// sizeOf parses a size, or returns -1. Sizes are decoded as text, since package xml would read an empty element as 0.
func sizeOf(stated string) int64 {
	size, err := strconv.ParseInt(strings.TrimSpace(stated), 10, 64)
	if err != nil || size < 0 {
		return -1
	}
	return size
}

// Package bucketlist reads the XML in which object stores list their keys.
//
// It assumes that its caller has bounded the size of a page.
package bucketlist

import (
	"encoding/xml"
	"fmt"
	"strconv"
	"strings"
	"time"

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

func decode[T any](text []byte) (document T, err error) {
	err = xml.Unmarshal(text, &document)
	if err != nil {
		err = &schemes.StatusError{Message: fmt.Sprintf("the reply is no listing of a bucket: %.200v", err)}
	}
	return document, err
}

// sizeOf takes text, since package xml would read an empty element as 0.
func sizeOf(stated string) int64 {
	size, err := strconv.ParseInt(strings.TrimSpace(stated), 10, 64)
	if err != nil || size < 0 {
		return -1
	}
	return size
}

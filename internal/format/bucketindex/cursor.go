package bucketindex

import (
	"fmt"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/uri"
)

// Cursor is how far a listing has come. The zero value is before its first page.
type Cursor struct {
	next uri.Param
	// hasShown says that an earlier page had a key of the folder.
	hasShown bool
}

const cursorFormat = "%d %t %q %q"

func (f Folder) format(at Cursor) string {
	return fmt.Sprintf(cursorFormat, f.depth, at.hasShown, at.next.Name, at.next.Value)
}

// Resume reads the Next of a page of u.
func Resume(u *uri.URL, next string) (Folder, Cursor, error) {
	var at Cursor
	var depth int
	_, err := fmt.Sscanf(next, cursorFormat, &depth, &at.hasShown, &at.next.Name, &at.next.Value)
	if err == nil && depth == inQuery {
		return inQueryOf(u), at, nil
	}
	folder, ok := below(u, depth)
	if err != nil || !ok {
		return Folder{}, Cursor{}, fault.Invalid("the next page of the listing is not at this URL")
	}
	return folder, at, nil
}

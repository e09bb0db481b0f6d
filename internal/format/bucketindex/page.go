package bucketindex

import (
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// maxPageBytes holds the 5,000 keys of the longest pages several times.
const maxPageBytes = 64 << 20

// Read reads the page at a cursor. A prefix that no key has is [fs.ErrNotExist].
func (f Folder) Read(at Cursor, body io.Reader) (*schemes.Listing, error) {
	page, err := f.parse(body)
	if err != nil {
		return nil, err
	}
	level := &level{folder: f, subfolders: map[string]bool{}}
	level.entries.Limit = rowlimit.MaxRawMemory // the page is held too
	for _, item := range page.Items {
		if strings.HasPrefix(item.Key, f.prefix) {
			at.hasShown = true
			if err := level.add(item); err != nil {
				return nil, err
			}
		}
	}
	level.Entries = level.entries.All
	at.next = page.Next
	switch {
	case page.Next.Name != "":
		level.Next = f.format(at)
	case page.CutShort:
		level.leaveOut("the store cut it short")
	case !at.hasShown && f.prefix != "":
		return nil, fault.New(fs.ErrNotExist, "no such folder: no key starts with %.200q", f.prefix)
	}
	return new(level.Listing), nil
}

func (f Folder) parse(body io.Reader) (bucketlist.Page, error) {
	text, err := io.ReadAll(io.LimitReader(body, maxPageBytes+1))
	switch {
	case err != nil:
		return bucketlist.Page{}, fault.Cut(err)
	case len(text) > maxPageBytes:
		return bucketlist.Page{}, fault.New(schemes.ErrTooLarge, "a page of the listing is over the limit of %d bytes", maxPageBytes)
	case f.isAzure():
		return bucketlist.ReadAzure(text)
	}
	return bucketlist.ReadS3(text)
}

// level is the names directly in a folder.
type level struct {
	schemes.Listing
	folder     Folder
	subfolders map[string]bool
	entries    rowlimit.Entries
}

// add fails only if the listing grows too large.
func (l *level) add(item bucketlist.Item) error {
	// A prefix may end within a name.
	parent := l.folder.prefix[:strings.LastIndexByte(l.folder.prefix, '/')+1]
	name, _, isFolder := strings.Cut(item.Key[len(parent):], "/")
	isName := name != "" && name != "." && name != ".."
	switch {
	case item.Key == parent: // the folder's own marker
		return nil
	case isName && isFolder:
		return l.addFolder(name, parent+name+"/")
	case isName && !item.IsFolder:
		if u := l.folder.keyURL(item.Key); u != nil {
			return l.entries.Add(describeFile(u, name, item))
		}
	}
	l.leaveOut(fmt.Sprintf("no path can name the key %.200q", item.Key))
	return nil
}

func (l *level) addFolder(name, prefix string) error {
	if l.subfolders[name] {
		return nil
	}
	l.subfolders[name] = true
	return l.entries.Add(schemes.Info{URL: l.folder.folderURL(prefix), Name: name, Size: -1, Mode: fs.ModeDir})
}

// describeFile gives an object's time and version in the form that a download's headers will have.
func describeFile(u *uri.URL, name string, item bucketlist.Item) schemes.Info {
	file := schemes.Info{URL: u, Name: name, Size: item.Size, ModTime: item.ModTime.Truncate(time.Second), MediaType: item.MediaType}
	if item.Version != "" {
		file.Version = `"` + item.Version + `"`
	}
	return file
}

func (l *level) leaveOut(why string) {
	if l.Incomplete == nil {
		l.Incomplete = &schemes.StatusError{Message: "the listing is incomplete: " + why}
	}
}

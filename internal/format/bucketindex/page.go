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
			level.add(item)
		}
		if level.tooLarge != nil {
			return nil, level.tooLarge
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
	// tooLarge is set once entries can take no more.
	entries  rowlimit.Entries
	tooLarge error
}

func (l *level) add(item bucketlist.Item) {
	// A prefix may end within a name.
	parent := l.folder.prefix[:strings.LastIndexByte(l.folder.prefix, '/')+1]
	name, _, isFolder := strings.Cut(item.Key[len(parent):], "/")
	isName := name != "" && name != "." && name != ".."
	switch {
	case item.Key == parent: // the folder's own marker
	case !isName:
		l.leaveOutKey(item.Key)
	case isFolder:
		l.addFolder(name, parent+name+"/")
	case item.IsFolder:
		l.leaveOutKey(item.Key)
	default:
		l.addFile(name, item)
	}
}

func (l *level) addFolder(name, prefix string) {
	if l.subfolders[name] {
		return
	}
	l.subfolders[name] = true
	l.tooLarge = l.entries.Add(schemes.Info{URL: l.folder.folderURL(prefix), Name: name, Size: -1, Mode: fs.ModeDir})
}

// addFile adds an object, with its time and version in the form that a download's headers will have.
func (l *level) addFile(name string, item bucketlist.Item) {
	u := l.folder.keyURL(item.Key)
	if u == nil {
		l.leaveOutKey(item.Key)
		return
	}
	file := schemes.Info{URL: u, Name: name, Size: max(item.Size, -1), ModTime: item.ModTime.Truncate(time.Second), MediaType: item.MediaType}
	if item.Version != "" {
		file.Version = `"` + item.Version + `"`
	}
	l.tooLarge = l.entries.Add(file)
}

func (l *level) leaveOutKey(key string) {
	l.leaveOut(fmt.Sprintf("no path can name the key %.200q", key))
}

func (l *level) leaveOut(why string) {
	if l.Incomplete == nil {
		l.Incomplete = &schemes.StatusError{Message: "the listing is incomplete: " + why}
	}
}

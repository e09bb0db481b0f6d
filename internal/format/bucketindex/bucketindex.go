// Package bucketindex presents a bucket's XML listing at a web URL as a folder.
// It says which URLs to ask, and makes entries of the keys that come back.
//
// It makes no request, and does not assume that a store obeys a prefix or a delimiter.
package bucketindex

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Folder is the keys of a bucket that start with a prefix.
type Folder struct {
	// bucket is where the keys are listed. Its query is the caller's.
	bucket *uri.URL
	prefix string
	// depth is how many names of the folder's URL belong to the bucket, or inQuery.
	depth int
}

const inQuery = -1

// listingParams mean something to a listing only. Any other may be a login, which each key needs too.
var listingParams = []string{
	"prefix", "delimiter", "marker", "max-keys", "encoding-type",
	"list-type", "continuation-token", "start-after", "fetch-owner",
	"restype", "comp", "maxresults", "include",
}

// At returns the folder that u lists, if the reply that begins with start is a listing.
func At(u *uri.URL, header http.Header, start []byte) (folder Folder, isListing bool) {
	folder = inQueryOf(u)
	switch rootElement(start) {
	case "ListBucketResult":
		return folder, !folder.isAzure() && !isSavedCopy(u, header)
	case "EnumerationResults": // also the name of an account's list of containers
		return folder, folder.isAzure()
	}
	return folder, false
}

func inQueryOf(u *uri.URL) Folder {
	return Folder{bucket: u, prefix: param(u, "prefix"), depth: inQuery}
}

// isSavedCopy reports a listing that is itself a stored file.
func isSavedCopy(u *uri.URL, header http.Header) bool {
	couldBeFile := !strings.HasSuffix(u.Path(), "/") && param(u, "prefix") == ""
	return couldBeFile && (path.Ext(u.Path()) == ".xml" || header.Get("Etag") != "")
}

func rootElement(start []byte) string {
	decoder := xml.NewDecoder(bytes.NewReader(start))
	for {
		token, err := decoder.RawToken()
		if err != nil {
			return ""
		}
		if element, ok := token.(xml.StartElement); ok {
			return element.Name.Local
		}
	}
}

// Candidates returns what u's path could be: a prefix in the bucket that the host
// stands for, or in the one that the path's first name does.
func Candidates(u *uri.URL) (folders []Folder) {
	for depth := range 2 {
		folder, ok := below(u, depth)
		if ok {
			folders = append(folders, folder)
		}
	}
	return folders
}

func below(u *uri.URL, depth int) (folder Folder, ok bool) {
	names := strings.Split(strings.TrimSuffix(u.Path(), "/"), "/")[1:]
	if depth < 0 || depth >= len(names) {
		return Folder{}, false
	}
	bucket, err := u.Resolve(u.Origin() + "/" + strings.Join(names[:depth], "/"))
	if err != nil {
		return Folder{}, false
	}
	prefix := uri.Unescape(strings.Join(names[depth:], "/")) + "/"
	return Folder{bucket: bucket.WithParams(u.Params()...), prefix: prefix, depth: depth}, true
}

// IsStore reports a reply from a store of S3's kind, given its header and the start of its body.
func IsStore(header http.Header, body []byte) bool {
	isMarked := header.Get("X-Amz-Request-Id") != "" || header.Get("X-Guploader-Uploadid") != "" || header.Get("Server") == "AmazonS3"
	return isMarked || bytes.Contains(body, []byte("<Code>NoSuchKey</Code>"))
}

func (f Folder) isAzure() bool {
	return param(f.bucket, "restype") == "container" && param(f.bucket, "comp") == "list"
}

// IsByLevel reports that the caller's own URL asks for one level of names.
func (f Folder) IsByLevel() bool { return param(f.bucket, "delimiter") == "/" }

// URL returns where to ask for a page.
func (f Folder) URL(at Cursor) *uri.URL {
	asked := []uri.Param{{Name: "delimiter", Value: "/"}, {Name: "prefix", Value: f.prefix}}
	if at.next.Name != "" {
		asked = append(asked, at.next)
	}
	kept := slices.DeleteFunc(f.bucket.Params(), func(p uri.Param) bool {
		return p.Name == "delimiter" || p.Name == "prefix" || p.Name == at.next.Name
	})
	return f.bucket.WithParams(append(kept, asked...)...)
}

// folderURL names the prefix in a query, which any client can list with one request.
func (f Folder) folderURL(prefix string) *uri.URL {
	params := f.loginParams()
	if f.isAzure() {
		params = append(params, uri.Param{Name: "restype", Value: "container"}, uri.Param{Name: "comp", Value: "list"})
	}
	params = append(params, uri.Param{Name: "delimiter", Value: "/"}, uri.Param{Name: "prefix", Value: prefix})
	return f.bucket.WithParams(params...)
}

// keyURL is nil for a key that no URL can name. It escapes more than a path
// must, since S3 reads a plus as a space.
func (f Folder) keyURL(key string) *uri.URL {
	names := strings.Split(key, "/")
	for i, name := range names {
		if name == "." || name == ".." {
			return nil
		}
		names[i] = uri.Escape(name)
	}
	bucket := f.bucket.Origin() + strings.TrimSuffix(f.bucket.Path(), "/")
	u, err := f.bucket.Resolve(bucket + "/" + strings.Join(names, "/"))
	if err != nil {
		return nil
	}
	return u.WithParams(f.loginParams()...)
}

func (f Folder) loginParams() []uri.Param {
	return slices.DeleteFunc(f.bucket.Params(), func(p uri.Param) bool { return slices.Contains(listingParams, p.Name) })
}

func param(u *uri.URL, name string) string {
	for _, p := range u.Params() {
		if p.Name == name {
			return p.Value
		}
	}
	return ""
}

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

package schemes

import (
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/fetch/fetch/uri"
)

// Info describes a resource.
type Info struct {
	// URL is where the resource was found. A handler sets it only in a listing.
	URL *uri.URL

	// Name is the resource's own name, as the server spells it: decoded, and
	// not yet safe as a file name. A handler may leave it empty, except in a
	// listing, and the client then takes it from the URL.
	Name string

	// Size is the length of the whole resource, or -1 if that is unknown.
	Size int64

	// ModTime is the time of the last change, or zero if that is unknown.
	ModTime time.Time

	// KeptTime is the time that an upload gave the file, where ModTime is always
	// that of the upload itself. It is zero if there is none. A listing may leave it out.
	KeptTime time.Time

	// Zoneless marks a listed entry whose ModTime may be in the server's own time zone, though it is given as UTC.
	Zoneless bool

	// Mode marks a folder or a symlink, and holds permissions where known.
	Mode fs.FileMode

	// MediaType is a MIME type with its parameters, or empty.
	MediaType string

	// Version changes whenever a byte does, as a strong ETag does. Where a
	// handler has none, the client derives one from Size and ModTime.
	Version string

	// Digest is the store's own checksum of all the stored bytes, as ALGO:HEX, or
	// empty. The client checks a whole read by it, but it permits nothing.
	Digest string

	// VersionMayBeStale says that Version and Digest may stay as they are when the bytes change, as
	// when a file is rewritten on the disk of an S3 gateway. Only ModTime then shows the change.
	VersionMayBeStale bool

	// Ranges reports that reading can start at any offset.
	Ranges bool

	// Approximate marks an entry whose Size, ModTime or Mode came from a
	// listing written for people. It is shown, but never taken as evidence.
	Approximate bool

	// ExactSize says of an Approximate entry that its Size is exact all the same.
	ExactSize bool

	// Header holds the protocol's own fields, if it has any.
	Header http.Header

	// Metadata is an object's user metadata, by names in lower case and without the store's
	// prefix. It is nil if the reply does not include it, as a listing need not.
	Metadata map[string]string
}

// LogValue makes package slog show the redacted URL, and leave out Header and Metadata, which may hold a cookie or a signed link.
// JSON has every field, secrets included, and so does a logged slice or struct of Infos where the log is JSON.
func (i Info) LogValue() slog.Value {
	return slog.GroupValue(
		slog.String("url", redacted(i.URL)), slog.String("name", i.Name), slog.Int64("size", i.Size), slog.Time("modTime", i.ModTime),
		slog.String("mode", i.Mode.String()), slog.String("mediaType", i.MediaType), slog.String("version", i.Version), slog.String("digest", i.Digest),
	)
}

// String makes package fmt show what [Info.LogValue] does.
func (i Info) String() string { return printable(i.LogValue()) }

func redacted(u *uri.URL) string {
	if u == nil {
		return ""
	}
	return u.Redacted()
}

// printable quotes the values of a group, which a server has chosen.
func printable(group slog.Value) string {
	var fields []string
	for _, attr := range group.Group() {
		fields = append(fields, attr.Key+"="+strconv.Quote(attr.Value.String()))
	}
	return "{" + strings.Join(fields, " ") + "}"
}

// Response is an opened resource.
type Response struct {
	Info Info

	// Body returns [io.EOF] only once the transfer is known to be complete,
	// or the protocol has no way to tell. Close may be called during a Read,
	// and must interrupt it. If Body is an [io.WriterTo], the client uses it.
	Body io.ReadCloser

	// Offset is where in the resource Body really starts.
	Offset int64

	// Shared reports that the connection can carry other transfers meanwhile.
	Shared bool

	// Steady reports that Body cannot mix two versions: the resource is never
	// rewritten in place, or Body then ends in [ErrChanged]. Otherwise the client
	// revalidates the version after a long read.
	Steady bool
}

// MaxListing is the most bytes that a handler should read for one listing.
const MaxListing = 256 << 20

// Listing is the content of one folder, or a page of it.
type Listing struct {
	// Entries have a URL and a Name, and exclude "." and "..". A symlink has
	// [fs.ModeSymlink] and a Size of -1. With [fs.ModeIrregular] as well, it
	// leads out of the folder, and a recursive download does not follow it. In an object
	// store any name may occur, and a folder's marker is listed like any key.
	Entries []Info

	// Incomplete, if not nil, says why entries may be missing: lines that
	// could not be read, or a listing that the server cut short.
	Incomplete error

	// Next is the [Request.Cursor] of the next page, or empty on the last. A page
	// that has a next one may be empty.
	Next string

	// Deep says that the pages hold all below the folder, so that a Name is a path
	// with slashes. It may be set only if [Request.Deep] is, and then on all pages.
	Deep bool
}

// Reply is one answer of a server, whether or not it was a success.
type Reply struct {
	// Index is as in the result of the transfer's job. The client sets it.
	Index int

	// Code is the protocol's reply code.
	Code int

	// URL is what was asked for, without a login. The client sets it, if it is nil.
	URL *uri.URL

	// Header holds the protocol's own fields, if it has any.
	Header http.Header

	// Body is the start of a refusal's text, and otherwise empty.
	Body []byte
}

// LogValue makes package slog show the redacted URL, and leave out Header, which may hold a cookie or a signed link.
func (r Reply) LogValue() slog.Value {
	return slog.GroupValue(slog.Int("index", r.Index), slog.Int("code", r.Code), slog.String("url", redacted(r.URL)), slog.String("body", string(r.Body)))
}

// String makes package fmt show what [Reply.LogValue] does.
func (r Reply) String() string { return printable(r.LogValue()) }

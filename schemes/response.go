package schemes

import (
	"io"
	"io/fs"
	"net/http"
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

	// Mode marks a folder or a link, and holds permissions where known.
	Mode fs.FileMode

	// MediaType is a MIME type with its parameters, or empty.
	MediaType string

	// Version changes whenever a byte does, as a strong ETag does. Where a
	// handler has none, the client derives one from Size and ModTime.
	Version string

	// Ranges reports that reading can start at any offset.
	Ranges bool

	// Approximate marks an entry whose Size, ModTime or Mode came from a
	// listing written for people. It is shown, but never taken as evidence.
	Approximate bool

	// Header holds the protocol's own fields, if it has any.
	Header http.Header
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
	// asks again after a long read.
	Steady bool
}

// MaxListing is the most bytes that a handler should read for one listing.
const MaxListing = 256 << 20

// Listing is the content of one folder.
type Listing struct {
	// Entries have a URL and a Name, and exclude "." and "..". A link has
	// [fs.ModeSymlink] and a Size of -1. With [fs.ModeIrregular] as well, it
	// leads out of the folder, and a mirror does not follow it.
	Entries []Info

	// Incomplete, if not nil, says why entries may be missing: lines that
	// could not be read, or a listing that the server cut short.
	Incomplete error
}

// UploadRequest is a file to store.
type UploadRequest struct {
	Request

	// Body can be read once. The client does the retrying.
	Body io.Reader

	// Size is the length of Body, or -1 if that is unknown.
	Size int64
}

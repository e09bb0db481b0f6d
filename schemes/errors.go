package schemes

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/fetch/fetch/uri"
)

// A handler wraps these errors, those of io/fs (ErrNotExist, ErrPermission,
// and ErrInvalid for a URL that its scheme forbids) and
// [errors.ErrUnsupported], so that a failure means the same on every scheme.
// It returns network errors as they are: the client knows which to retry.
var (
	// ErrIsDir reports a folder where a file was expected.
	ErrIsDir = errors.New("is a folder")

	// ErrNotDir reports a file where a folder was expected.
	ErrNotDir = errors.New("not a folder")

	// ErrChanged reports that a resource changed while it was read, or that
	// two of its parts could not be shown to belong together.
	ErrChanged = errors.New("the source changed")

	// ErrTLS reports that the server's identity could not be established, or
	// that it would not encrypt.
	ErrTLS = errors.New("secure connection failed")

	// ErrLogin reports that a server refused the login itself, so that no other
	// URL there would fare better. It matches [io/fs.ErrPermission].
	ErrLogin = fmt.Errorf("the login was refused: %w", fs.ErrPermission)

	// ErrTooLarge reports that a stated limit was passed.
	ErrTooLarge = errors.New("too large")

	// ErrUnconfirmed is returned in place of io.EOF when a body has ended but the
	// confirmation that the protocol promises never came. The client accepts
	// such a body only if its size or a checksum proves it whole.
	ErrUnconfirmed = errors.New("completion is unconfirmed")
)

// StatusError is a server's refusal, or a reply that made no sense.
type StatusError struct {
	// Code is the protocol's reply code, or 0 if it has none.
	Code int

	// Message is the whole text to show, such as "404 Not Found".
	Message string

	// Kind is what the reply means, such as [io/fs.ErrNotExist], or nil.
	Kind error
}

// Error returns the message.
func (e *StatusError) Error() string { return e.Message }

// Unwrap returns the kind.
func (e *StatusError) Unwrap() error { return e.Kind }

// TransientError marks a failure that another attempt may not get.
type TransientError struct {
	Err error

	// RetryAfter is the wait that the server asked for, or 0.
	RetryAfter time.Duration

	// Busy reports that the server wants fewer connections or requests.
	Busy bool
}

// Error returns the text of the underlying error.
func (e *TransientError) Error() string { return e.Err.Error() }

// Unwrap returns the underlying error.
func (e *TransientError) Unwrap() error { return e.Err }

// RedirectError says that the resource is elsewhere. A handler never follows
// a redirect: the client checks it and dispatches again.
type RedirectError struct {
	// Location is absolute.
	Location *uri.URL

	// Digest, if not empty, is that of the bytes at Location, as in [Info].
	Digest string

	// Version, if not empty, says that Location only delivers this version of the
	// resource, and never another. The resource then keeps its own URL and name.
	Version string
}

// Error names the location, without its secrets.
func (e *RedirectError) Error() string { return "redirected to " + e.Location.Redacted() }

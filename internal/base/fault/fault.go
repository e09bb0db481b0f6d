// Package fault names the kinds of failure that arise above the handlers, and
// classifies errors.
package fault

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// The root package exports these, and documents them.
var (
	ErrUnknownScheme = errors.New("unknown scheme")
	ErrBlocked       = errors.New("blocked")
	ErrLocal         = errors.New("local I/O failed")
	ErrNetwork       = errors.New("network failure")
	ErrChecksum      = errors.New("checksum mismatch")
	ErrNotModified   = errors.New("not modified")
)

// These pass between the built-in handlers and the client.
var (
	// ErrUnreachable marks a failure to connect, so that no request reached a server.
	ErrUnreachable = errors.New("the server cannot be reached")
	// ErrProxyLogin is a proxy's refusal of its own login.
	ErrProxyLogin = fmt.Errorf("at the proxy, %w", schemes.ErrLogin)
	// ErrCredentials marks a store's refusal, which no user or password would fix.
	ErrCredentials = errors.New("the store wants other credentials")
	// ErrAskAgain marks a refusal that has shown the handler how to repeat the request, as a
	// login challenge does. It costs no attempt, so a handler gives it only a few times in a row.
	ErrAskAgain = errors.New("the request must be made again")
	// ErrLoginWithheld marks a refusal of a request that went without its stored login.
	ErrLoginWithheld = errors.New("the stored login was not sent: over plain http, the server must ask for it")
	// ErrNeedsLength marks the refusal of an upload of unknown length.
	ErrNeedsLength = errors.New("the length must be known")
	// ErrKept marks the failure of an upload that has not cleaned up, so that the next
	// attempt can continue it. If there is to be none, the client discards it.
	ErrKept = errors.New("the unfinished upload was kept")
)

// These report that the condition of a write or a removal did not hold.
var (
	ErrTaken    = New(fs.ErrExist, "the file exists")
	ErrReplaced = New(schemes.ErrChanged, "the file has changed meanwhile, and is left alone")
)

// ErrNotStored reports that a server accepted an upload, and then lacked the file.
var ErrNotStored = New(ErrChecksum, "the server accepted the upload, but does not have the file")

// NotModified is a web server's 304 reply. It matches [ErrNotModified].
type NotModified struct{ Header http.Header }

func (*NotModified) Error() string { return ErrNotModified.Error() }
func (*NotModified) Unwrap() error { return ErrNotModified }

// ErrOfCall matches the error that a public call returns, as when an upload's source is itself a resource.
var ErrOfCall = errors.New("a call failed")

// ErrSource marks the failure of a reader that the caller gave. It says nothing of the server, whatever it looks like.
var ErrSource = errors.New("the source cannot be read")

// ErrHandler reports a handler that broke its contract.
var ErrHandler = errors.New("a handler's mistake")

// New returns an error of the given kind whose text is the message alone.
func New(kind error, format string, args ...any) error {
	return Mark(kind, fmt.Errorf(format, args...))
}

// Invalid reports a mistake of the caller's.
func Invalid(format string, args ...any) error { return New(fs.ErrInvalid, format, args...) }

// Local marks a failure on the receiving side, which no retry can fix.
func Local(err error) error { return Mark(ErrLocal, err) }

// Mark makes err match kind, and leaves its text alone. Nil stays nil.
func Mark(kind, err error) error {
	if err == nil {
		return nil
	}
	return &marked{kind, err}
}

// Unexpected keeps a failure from matching [io.EOF], which a reader's caller
// would take for a clean end. net/http gives that when a server hangs up.
func Unexpected(err error) error {
	switch {
	case err == io.EOF: //nolint:errorlint // a wrapped one has a better text
		return New(io.ErrUnexpectedEOF, "the server closed the connection without a reply")
	case errors.Is(err, io.EOF):
		return unexpected{err}
	}
	return err
}

type unexpected struct{ error }

func (u unexpected) As(target any) bool { return errors.As(u.error, target) }

func (u unexpected) Is(target error) bool {
	return target == io.ErrUnexpectedEOF || target != io.EOF && errors.Is(u.error, target)
}

type marked struct{ kind, err error }

func (m *marked) Error() string   { return m.err.Error() }
func (m *marked) Unwrap() []error { return []error{m.kind, m.err} }

// Failure is an error that says which operation on which URL failed. The root
// package hands it out as its own Error, which has the same fields.
type Failure struct {
	Op, URL  string
	Attempts int
	Err      error
}

func (f *Failure) Error() string {
	text, cause := f.Op, ""
	if f.URL != "" {
		text += " " + f.URL
	}
	if f.Err != nil {
		cause = f.Err.Error()
	}
	if f.Attempts > 1 {
		cause += fmt.Sprintf(" (after %d attempts)", f.Attempts)
	}
	return text + ": " + cause
}
func (f *Failure) Unwrap() error { return f.Err }

// At returns err as a failure of op on u, unless it is a failure already. u is
// nil if it did not parse.
func At(op string, u *uri.URL, attempts int, err error) error {
	if err == nil || Has[*Failure](err) {
		return err
	}
	failure := &Failure{Op: op, Attempts: attempts, Err: err}
	if u != nil {
		failure.URL = u.Redacted()
	}
	return failure
}

// Cause returns err without the operation and the URL, for a caller that words them itself.
func Cause(err error) error {
	if failure, wrapped := errors.AsType[*Failure](err); wrapped {
		return failure.Err
	}
	return err
}

// Before is At for an error that came before any attempt.
func Before(op string, u *uri.URL, err error) error { return At(op, u, 0, err) }

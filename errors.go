package fetch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/printable"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// These are for [errors.Is], along with [io/fs.ErrNotExist], [io/fs.ErrPermission],
// [io/fs.ErrExist], [io/fs.ErrInvalid] (a bad URL or option),
// [errors.ErrUnsupported] and the context's errors. A server's refusal is also a
// [*schemes.StatusError].
var (
	// ErrUnknownScheme reports a scheme that the registry lacks.
	ErrUnknownScheme = fault.ErrUnknownScheme

	// ErrBlocked reports a refusal of our own: by the policy, or of an unsafe
	// redirect or name.
	ErrBlocked = fault.ErrBlocked

	// ErrChanged reports that the source changed while it was read, or that two
	// of its parts could not be shown to belong together.
	ErrChanged = schemes.ErrChanged

	// ErrNotModified reports that the source is still the version given to
	// [WithIfChanged], or that a web server says so of a header of the caller's.
	ErrNotModified = fault.ErrNotModified

	// ErrChecksum reports a mismatch, or a checksum file that does not list the file.
	ErrChecksum = checksum.ErrMismatch

	// ErrTooLarge reports that a size cap or another stated limit was passed.
	ErrTooLarge = schemes.ErrTooLarge

	// ErrIsDir reports a folder where a file was expected.
	ErrIsDir = schemes.ErrIsDir

	// ErrNotDir reports a file where a folder was expected.
	ErrNotDir = schemes.ErrNotDir

	// ErrNetwork reports that a server could not be reached, or was lost.
	ErrNetwork = fault.ErrNetwork

	// ErrTLS reports that a server's identity could not be established, or that
	// it would not encrypt.
	ErrTLS = schemes.ErrTLS

	// ErrLocal reports a failure to write what was fetched, such as a full disk.
	ErrLocal = fault.ErrLocal
)

// Error is the failure of a call. Its text is one line, safe for a terminal,
// and holds no password, token or query value. If the call's context has ended
// it, it matches both the context's error and its [context.Cause].
type Error struct {
	// Op is the operation, such as "open" or "download".
	Op string

	// URL is redacted. It is empty if the URL did not parse.
	URL string

	// Attempts is how many attempts were made.
	Attempts int

	Err error
}

// Error returns the operation, the URL and the cause.
func (e *Error) Error() string { return printable.Line((*fault.Failure)(e).Error()) }

// Unwrap returns Err.
func (e *Error) Unwrap() error { return e.Err }

// Is matches [ErrNetwork] and [ErrTLS] to the errors of net and crypto/tls.
func (e *Error) Is(target error) bool {
	switch target {
	case ErrNetwork:
		return fault.IsNetwork(e.Err)
	case ErrTLS:
		return fault.IsTLS(e.Err)
	}
	return target == fault.ErrOfCall
}

// Retryable reports whether the call that failed with err could succeed later, by
// the rule that the client's own retries follow: a server was lost, busy or not yet
// listening, or the source changed while it was read. A host that does not exist is
// not retryable, nor is a failure of the reader given to [Client.Upload]. after is the wait that the server asked for, or 0.
func Retryable(err error) (after time.Duration, ok bool) {
	if transient, ok := errors.AsType[*schemes.TransientError](err); ok {
		after = transient.RetryAfter
	}
	isCleanEnd := err == io.EOF //nolint:errorlint // only a bare EOF is one
	if mayPass := fault.IsTransient(err) || errors.Is(err, ErrChanged); isCleanEnd || !mayPass {
		return 0, false
	}
	return after, true
}

// public returns an error of the layers below as the package's own. If ctx has ended the call, that has its cause.
func public(ctx context.Context, err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // only a bare EOF is a clean end
		return err
	}
	failure, ok := errors.AsType[*fault.Failure](err)
	if !ok {
		return fault.WithCause(ctx, err)
	}
	own := Error(*failure)
	own.Err = fault.WithCause(ctx, failure.Err)
	if fault.Has[*Error](own.Err) { // a job's, or that of an upload's source
		return own.Err
	}
	return &own
}

// refusal is an error that came before any attempt.
func refusal(op string, u *uri.URL, err error) error {
	return public(context.Background(), fault.Before(op, u, err))
}

// foreignError is a failure of the caller's own code. It may be about another
// resource, such as a token's file, and must not pass for one about the call's.
type foreignError struct{ err error }

var resourceKinds = []error{fs.ErrNotExist, fs.ErrExist, ErrChanged, ErrNotModified, ErrIsDir, ErrNotDir, errors.ErrUnsupported, io.EOF}

func (e foreignError) Error() string { return e.err.Error() }

func (e foreignError) Is(target error) bool {
	return !slices.Contains(resourceKinds, target) && errors.Is(e.err, target)
}

func (e foreignError) As(target any) bool {
	switch target.(type) {
	case **Error, **schemes.StatusError:
		return false
	}
	return errors.As(e.err, target)
}

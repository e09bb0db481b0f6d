package fault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/fetch/fetch/schemes"
)

// WithCause returns err so that it matches both ctx's error and its [context.Cause], if it matches either.
// The layers below report whichever they find.
func WithCause(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	ended, cause := ctx.Err(), context.Cause(ctx)
	if cause == ended || Has[causeError](err) || !IsAny(err, ended, cause) { //nolint:errorlint // a context with no cause gives that very error
		return err
	}
	if !errors.Is(err, ended) {
		err = ended
	}
	return fmt.Errorf("%w: %w", err, causeError{cause})
}

// causeError is why a context ended. In an errgroup that is the failure of another call, so it matches none of the kinds that describe this one.
type causeError struct{ err error }

var kinds = []error{
	fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid, errors.ErrUnsupported, io.EOF, io.ErrUnexpectedEOF,
	ErrUnknownScheme, ErrBlocked, ErrLocal, ErrNetwork, ErrChecksum, ErrNotModified,
	schemes.ErrIsDir, schemes.ErrNotDir, schemes.ErrChanged, schemes.ErrTLS, schemes.ErrLogin, schemes.ErrTooLarge,
}

func (e causeError) Error() string { return e.err.Error() }

func (e causeError) Is(target error) bool {
	return !slices.Contains(kinds, target) && errors.Is(e.err, target)
}

func (e causeError) As(target any) bool {
	return !errors.Is(e.err, ErrOfCall) && errors.As(e.err, target)
}

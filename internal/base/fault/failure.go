package fault

import (
	"errors"
	"fmt"

	"github.com/fetch/fetch/uri"
)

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

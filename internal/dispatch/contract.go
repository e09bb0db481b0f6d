package dispatch

import (
	"errors"
	"fmt"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// mistake reports that u's handler broke the contract of package schemes.
func mistake(u *uri.URL, what string) error {
	return fault.New(fault.ErrHandler, "the %s handler %s", u.Scheme(), what)
}

// survive turns a handler's panic into *err. On a goroutine of a batch, the
// caller could not recover from it.
func survive(u *uri.URL, err *error) {
	cause := recover()
	if cause != nil {
		*err = mistake(u, fmt.Sprint("panicked: ", cause))
	}
}

// NewHandler runs a factory, and holds it to its contract.
func NewHandler(factory schemes.Factory, env *schemes.Env) (handler schemes.Handler, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fault.New(fault.ErrHandler, "the factory panicked: %v", cause)
		}
	}()
	handler, err = factory(env)
	if err == nil && handler == nil {
		err = fault.New(fault.ErrHandler, "the factory returned neither a handler nor an error")
	}
	return handler, err
}

func checkResponse(u *uri.URL, resp *schemes.Response) error {
	switch {
	case resp == nil:
		return mistake(u, "returned neither a Response nor an error")
	case resp.Body == nil:
		return mistake(u, "returned a Response with no Body")
	case resp.Offset < 0:
		resp.Body.Close()
		return mistake(u, "returned a Response with a negative Offset")
	}
	return nil
}

func checkListing(u *uri.URL, listing *schemes.Listing) error {
	if listing == nil {
		return mistake(u, "returned neither a Listing nor an error")
	}
	for _, entry := range listing.Entries {
		if entry.URL == nil {
			return mistake(u, fmt.Sprintf("listed %.80q with no URL", entry.Name))
		}
		if entry.Name == "" {
			return mistake(u, "listed an entry with no Name")
		}
	}
	return nil
}

// checkError finds the errors that could not even be printed.
func checkError(u *uri.URL, err error) error {
	redirect, ok := errors.AsType[*schemes.RedirectError](err)
	if ok && redirect.Location == nil {
		return mistake(u, "returned a RedirectError with no Location")
	}
	transient, ok := errors.AsType[*schemes.TransientError](err)
	if ok && transient.Err == nil {
		return mistake(u, "returned a TransientError with no Err")
	}
	return err
}

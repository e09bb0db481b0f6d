package dispatch

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Authorizer gives the header fields that log in to one origin.
type Authorizer struct {
	// Origin is empty for that of [Access.Home].
	Origin string
	// NotAtHome says that it is not used at the origin of Home, where another login has replaced it.
	NotAtHome bool
	// Ask returns the fields for u. refused, if not nil, is the server's refusal of the previous ones.
	Ask func(ctx context.Context, u *uri.URL, refused error) (http.Header, error)
}

// authorizerError is a failure of the caller's own code, so it is neither retried nor counted against a host.
type authorizerError struct{ err error }

func (e *authorizerError) Error() string { return "the authorizer failed: " + e.err.Error() }
func (e *authorizerError) Unwrap() error { return e.err }

// authorizer returns the last of the Authorizers that is for u's origin.
func (a *Access) authorizer(u *uri.URL) (Authorizer, bool) {
	for _, authorizer := range slices.Backward(a.Authorizers) {
		replaced := authorizer.NotAtHome && a.isHomeOrigin(u)
		if cmp.Or(authorizer.Origin, a.Home.Origin()) == u.Origin() && !replaced {
			return authorizer, true
		}
	}
	return Authorizer{}, false
}

// addTo returns l with the authorizer's fields for u.
func (a Authorizer) addTo(ctx context.Context, u *uri.URL, l login, refused error) (login, error) {
	fields, err := a.Ask(ctx, u.WithoutUser().WithoutFragment(), refused)
	if err != nil {
		return l, err
	}
	l.authorized, err = CheckedHeader(fields)
	if err != nil {
		return l, err
	}
	l.header = Overlaid(l.header, l.authorized)
	return l, nil
}

// isUnauthorized reports a 401 reply that the handler cannot answer by itself.
func isUnauthorized(err error) bool {
	status, ok := errors.AsType[*schemes.StatusError](err)
	return ok && status.Code == http.StatusUnauthorized && !errors.Is(err, fault.ErrAskAgain)
}

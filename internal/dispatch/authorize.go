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

// Authorizer gives the fields that log in to one origin.
type Authorizer struct {
	// Origin is empty for that of the access's Home.
	Origin string
	// NotAtHome says that another login has taken its place at the origin of Home.
	NotAtHome bool
	Ask       func(ctx context.Context, u *uri.URL, refused error) (http.Header, error)
}

// authorizerError is the caller's own failure, and so neither retried nor held against a host.
type authorizerError struct{ err error }

func (e *authorizerError) Error() string { return "the authorizer failed: " + e.err.Error() }
func (e *authorizerError) Unwrap() error { return e.err }

func isAuthorizers(err error) bool {
	_, ok := errors.AsType[*authorizerError](err)
	return ok
}

func (a *Access) authorizer(u *uri.URL) (Authorizer, bool) {
	for _, authorizer := range slices.Backward(a.Authorizers) {
		replaced := authorizer.NotAtHome && u.Origin() == a.Home.Origin()
		if cmp.Or(authorizer.Origin, a.Home.Origin()) == u.Origin() && !replaced {
			return authorizer, true
		}
	}
	return Authorizer{}, false
}

// authorizedVisit asks u's authorizer, if any, before a visit, and before one more if
// its fields are refused. It also returns the login that was last sent.
func (t *Transfer) authorizedVisit(ctx context.Context, u *uri.URL, opts RequestOptions, op operation) (*Exchange, login, error) {
	given := t.login(u)
	authorizer, ok := t.access.authorizer(u)
	if !ok {
		ex, err := t.visit(ctx, u, given, opts, op)
		return ex, given, err
	}
	var refused error
	for {
		// The exchange holds no share of the host yet, so the authorizer may itself call the host.
		l, err := authorizer.complete(ctx, u, given, refused)
		if err != nil {
			return nil, l, &authorizerError{err}
		}
		t.granted.Store(&l.granted)
		ex, err := t.visit(ctx, u, l, opts, op)
		if stop, stopped := errors.AsType[*final](err); stopped && refused == nil && isUnauthorized(stop.err) {
			_, _ = authorizer.complete(ctx, u, given, stop.err) // it is too late for this upload, but not for the next
		}
		if refused != nil || !isUnauthorized(err) {
			return ex, l, err
		}
		refused = err
	}
}

// complete adds the authorizer's fields to a login.
func (a Authorizer) complete(ctx context.Context, u *uri.URL, l login, refused error) (login, error) {
	fields, err := a.Ask(ctx, u.WithoutUser().WithoutFragment(), refused)
	if err != nil {
		return l, err
	}
	l.granted, err = CheckedHeader(fields)
	if err != nil {
		return l, err
	}
	l.header = Overlaid(l.header, l.granted)
	return l, nil
}

func isUnauthorized(err error) bool {
	status, ok := errors.AsType[*schemes.StatusError](err)
	return ok && status.Code == http.StatusUnauthorized && !errors.Is(err, fault.ErrAskAgain)
}

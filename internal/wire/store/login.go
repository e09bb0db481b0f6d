package store

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Login describes which credentials a request had, for error messages. It holds no secret.
type Login struct {
	// Source is where they came from. It is empty if there were none.
	Source string
	// Searched is where they were looked for, and is shown if there were none. It is empty if the policy forbade looking.
	Searched string
	// Ambient says that the caller did not name them.
	Ambient bool
}

// FromConfig is the login that a program gives a handler.
var FromConfig = Login{Source: "the scheme's Config"}

func (l Login) describe() string {
	switch {
	case l.Source != "":
		return "the credentials came from " + l.Source
	case l.Searched != "":
		return "no credentials were found in " + l.Searched
	}
	return "no credentials were sent, since those of the environment, the user's files and the machine are not allowed"
}

func (l Login) mark(err error) error {
	if l.Ambient && errors.Is(err, schemes.ErrLogin) {
		err = fault.Mark(fault.Anonymous, err)
	}
	return fault.Mark(fault.ErrCredentials, err)
}

// Unusable returns the error for credentials that could not be loaded. It keeps only
// the text of cause, since a missing key file must not be taken for a missing object.
func (l Login) Unusable(cause error) error {
	err := fmt.Errorf("the credentials from %s cannot be used: %.600s", l.Source, cause.Error())
	switch {
	case errors.Is(cause, context.Canceled):
		return cause
	case fault.IsNetwork(cause):
		return &schemes.TransientError{Err: fault.Mark(fault.ErrNetwork, err)}
	}
	return l.mark(fault.Mark(schemes.ErrLogin, err))
}

// Bearer returns credentials that ask for a token on each attempt.
func (l Login) Bearer(token func(context.Context) (string, error)) Credentials {
	return Credentials{Login: l, Sign: func(r *http.Request) error {
		value, err := token(r.Context())
		if err == nil && !httpguts.ValidHeaderFieldValue(value) {
			err = errors.New("the token has a line break or a control character")
		}
		if err != nil {
			return l.Unusable(err)
		}
		r.Header.Set("Authorization", "Bearer "+value)
		return nil
	}}
}

// CachedBearer is [Login.Bearer] for a token that expires.
func (l Login) CachedBearer(tokens *Expiring[string]) Credentials {
	credentials := l.Bearer(tokens.Get)
	credentials.Forget = func(refused string) { tokens.Forget(func(token string) bool { return token == refused }) }
	return credentials
}

// MachineBearer is [Login.CachedBearer] for the tokens of the [Machine], which may have none.
func (l Login) MachineBearer(tokens *Expiring[string]) Credentials {
	credentials := l.CachedBearer(tokens)
	credentials.Machine = NewMachine(tokens)
	return credentials
}

// ExposesToken reports that others on the network could read what is sent to endpoint. An
// ambient bearer token must not go there, since it opens all of its owner's buckets.
func ExposesToken(endpoint string) bool {
	u, err := uri.Parse(endpoint)
	return err == nil && u.Scheme() == "http" && !isLoopback(u)
}

// NoTokenOverHTTP stands for the ambient credentials where [ExposesToken] forbids them.
var NoTokenOverHTTP = Credentials{Login: Login{Searched: "the settings, and no token of the user's or the machine's is sent over plain http"}}

// tokenOf returns the temporary token that a request was signed with, or "".
func tokenOf(r *http.Request) string {
	if token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); isBearer {
		return token
	}
	return r.Header.Get("X-Amz-Security-Token")
}

// Credentials are what a handler has found to log in with.
type Credentials struct {
	Login Login
	// Sign is a [web.Message.Sign]. It is nil if none were found.
	Sign func(*http.Request) error
	// Forget, if not nil, drops a temporary token that the store has refused, so that Sign gets a new one.
	Forget func(token string)
	// Machine is nil unless they are the machine's own, which may not exist. Only a [Signer] heeds it.
	Machine *Machine
}

// For returns the credentials that req is sent with. Their Sign is never nil.
func (c Credentials) For(req *schemes.Request) Credentials {
	switch {
	case req.Header.Get("Authorization") != "": // the caller's login overrides any other
		return Credentials{Login: Login{Source: "the Authorization header"}, Sign: unsigned}
	case c.Sign == nil:
		c.Sign = unsigned
	}
	return c
}

func unsigned(*http.Request) error { return nil }

package options

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Login is what a call sends only to the servers that it is meant for.
type Login struct {
	Header      http.Header
	Credential  schemes.Credential
	Authorizers []dispatch.Authorizer
}

// ForOtherThan returns the part of the login that also applies to URLs other than home: the authorizers, each bound to its origin.
func (l Login) ForOtherThan(home *uri.URL) Login {
	authorizers := slices.Clone(l.Authorizers)
	for i := range authorizers {
		authorizers[i].Origin = cmp.Or(authorizers[i].Origin, home.Origin())
	}
	return Login{Authorizers: authorizers}
}

// over returns a job's login, with as much of its batch's as does not compete with it.
func (l Login) over(batch Login) Login {
	if l.logsInAtHome() {
		batch.Header.Del("Authorization")
		batch.Credential = schemes.Credential{}
		for i := range batch.Authorizers {
			batch.Authorizers[i].NotAtHome = true
		}
	}
	return Login{
		Header:      dispatch.Overlaid(batch.Header, l.Header),
		Credential:  cmp.Or(l.Credential, batch.Credential),
		Authorizers: slices.Concat(batch.Authorizers, l.Authorizers),
	}
}

// logsInAtHome reports that the login has credentials for the origin of the call's own URL.
func (l Login) logsInAtHome() bool {
	hasCredential := l.Credential != schemes.Credential{} || l.Header["Authorization"] != nil
	return hasCredential || slices.ContainsFunc(l.Authorizers, func(a dispatch.Authorizer) bool { return a.Origin == "" })
}

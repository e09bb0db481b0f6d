// Package jars keeps the cookies of each login apart, since a session cookie
// stands for the login that obtained it. Each jar that it makes is bounded.
//
// It may assume that a jar keeps each cookie to its own site.
package jars

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/fetch/fetch/internal/base/cookies"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// maxLogins bounds the jars that are kept. One that is forgotten costs its
// login a new session.
const maxLogins = 1024

// Loaded returns a jar with the cookies that load puts in. Those are the user's own, so only later ones count towards its limits.
func Loaded(load func(http.CookieJar) error) (http.CookieJar, error) {
	jar := newBounded(sharedLimit)
	if err := load(jar.jar); err != nil {
		return nil, err
	}
	return jar, nil
}

// Set holds a client's jars. It is safe for concurrent use.
type Set struct {
	// Anonymous is the jar of calls that bring no login.
	Anonymous http.CookieJar
	// supplied, if not nil, holds cookies that the caller wants sent on every call.
	supplied http.CookieJar

	// mu guards logins.
	mu     sync.Mutex
	logins map[[sha256.Size]byte]http.CookieJar
}

// NewSet returns a set around the caller's jar, which may be nil.
func NewSet(supplied http.CookieJar) *Set {
	s := &Set{Anonymous: supplied, supplied: supplied, logins: map[[sha256.Size]byte]http.CookieJar{}}
	if supplied == nil {
		s.Anonymous = newBounded(sharedLimit)
	}
	return s
}

// For returns the jar of a call to home with that login and those fields.
func (s *Set) For(home *uri.URL, credential schemes.Credential, header http.Header) http.CookieJar {
	var fields []string
	for name, values := range header {
		if !secret.IsPublicField(name) {
			fields = append(fields, fmt.Sprintf("%s%q", name, values))
		}
	}
	for _, param := range home.Params() {
		if secret.IsLoginParam(param.Name) {
			fields = append(fields, fmt.Sprintf("?%q%q", param.Name, param.Value))
		}
	}
	if credential == (schemes.Credential{}) && len(fields) == 0 {
		return s.Anonymous
	}
	slices.Sort(fields)
	return s.withSupplied(s.jarOf(sha256.Sum256(fmt.Appendf(nil, "%q%q%q", credential.User, credential.Password, fields))))
}

// Apart returns a new jar, for a call whose cookies no other may get.
func (s *Set) Apart() http.CookieJar { return s.withSupplied(newBounded(loginLimit)) }

// MayHaveSupplied reports that a cookie for u is one of the caller's jar, and not of a jar that the set made.
func (s *Set) MayHaveSupplied(u *url.URL, cookie *http.Cookie) bool {
	isSame := func(other *http.Cookie) bool { return other.Name == cookie.Name && other.Value == cookie.Value }
	return s.supplied != nil && slices.ContainsFunc(cookies.For(s.supplied, u), isSame)
}

// withSupplied returns a jar that also sends the caller's cookies, if there are any.
func (s *Set) withSupplied(own http.CookieJar) http.CookieJar {
	if s.supplied == nil {
		return own
	}
	return layered{CookieJar: own, below: s.supplied}
}

// jarOf returns the jar of the login with that hash, and makes it if need be.
func (s *Set) jarOf(login [sha256.Size]byte) http.CookieJar {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logins[login] == nil {
		s.makeRoom()
		s.logins[login] = newBounded(loginLimit)
	}
	return s.logins[login]
}

func (s *Set) makeRoom() {
	for login := range s.logins {
		if len(s.logins) < maxLogins {
			return
		}
		delete(s.logins, login)
	}
}

// layered also sends the cookies of a jar that it never writes to.
type layered struct {
	http.CookieJar
	below http.CookieJar
}

func (l layered) Cookies(u *url.URL) []*http.Cookie {
	return cookies.Merge(l.CookieJar.Cookies(u), l.below.Cookies(u))
}

// None is a jar that keeps no cookies.
type None struct{}

// SetCookies drops them.
func (None) SetCookies(*url.URL, []*http.Cookie) {}

// Cookies returns none.
func (None) Cookies(*url.URL) []*http.Cookie { return nil }

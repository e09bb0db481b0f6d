// Package identity describes who a client was to its servers.
//
// It assumes that two callers who sent the same logins and cookies get the same files.
package identity

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// Identity holds hashes that are quick to test a guess against, so it must not be stored.
// The zero value is anonymous.
type Identity struct {
	// sessions are the cookies that servers set in earlier transfers, and cookies those that its caller gave.
	logins, cookies, sessions set
}

// set is sorted. It is replaced and never changed, so that an identity can be copied.
type set []string

func (s set) with(member string) set {
	i, found := slices.BinarySearch(s, member)
	if found {
		return s
	}
	return slices.Concat(s[:i], set{member}, s[i:])
}

func hash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// Cookie returns what stands for a cookie in an identity.
func Cookie(name, value string) string { return hash(name + "=" + value) }

// AddLogins adds passwords, tokens and the like, each as a text that is unique to it.
func (id *Identity) AddLogins(logins ...string) {
	for _, login := range logins {
		id.logins = id.logins.with(hash(login))
	}
}

// AddCookie adds a [Cookie] that the caller supplied.
func (id *Identity) AddCookie(cookie string) { id.cookies = id.cookies.with(cookie) }

// AddSession adds a [Cookie] that a server set in an earlier transfer.
func (id *Identity) AddSession(cookie string) { id.sessions = id.sessions.with(cookie) }

// ResolveSessions decides whether the session cookies identify the caller. Beside a login they add nothing, since each
// login has its own jar. Alone, they count as one if the client has logged in anywhere,
// as after a single sign-on. Otherwise they are anonymous.
func (id Identity) ResolveSessions(hasLoggedIn bool) Identity {
	switch {
	case !id.IsAnonymous():
		id.sessions = nil
	case hasLoggedIn:
		id.cookies, id.sessions = id.sessions, nil
	}
	return id
}

// IsAnonymous reports that nothing was sent that any other caller could not get.
func (id Identity) IsAnonymous() bool { return len(id.logins)+len(id.cookies) == 0 }

// HasSession reports an anonymous session, which may still choose what a URL gives.
func (id Identity) HasSession() bool { return len(id.sessions) > 0 }

// Parts returns two texts that are equal only for equal identities. The logins
// may be guessable, and seldom change. The cookies are the reverse.
func (id Identity) Parts() (logins, cookies string) {
	return fmt.Sprint(id.logins), fmt.Sprint(id.cookies)
}

package dispatch

import (
	"fmt"
	"net/http"
	"net/url"
	"sync"

	"github.com/fetch/fetch/internal/base/cookies"
	"github.com/fetch/fetch/internal/base/identity"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file works out who a transfer is to its servers, so that a cache can keep the files of different logins apart.

// These stand for logins that cannot be compared, and that do not choose the file. A
// transfer gets one only by asking the server, so the server checks each caller.
const (
	bySignature = "a signed URL"
	bySSH       = "an SSH login"
)

// maxOwnCookies is as many cookies as a site may have. Forgetting one only costs a cache hit.
const maxOwnCookies = 300

// identityRecorder collects the logins and cookies that a transfer and its forks have sent. It is safe for concurrent use.
type identityRecorder struct {
	// mu guards the rest.
	mu       sync.Mutex
	identity identity.Identity
	// ownCookies were set by the transfer's own replies. They are no part of the
	// identity, since anyone who made the same requests would get such cookies.
	ownCookies map[string]bool
}

// record adds the logins of req to the identity, and hooks req so that its cookies, and any login that the handler finds, are added too.
func (r *identityRecorder) record(req *schemes.Request, ex *Exchange) {
	finder := &ex.transfer.logins
	logins := finder.describe(ex.url, ex.login)
	if len(logins) > 0 {
		finder.dispatcher.hasLoggedIn.Store(true)
	}
	r.addLogins(append(logins, finder.describeOpaque(ex.url)...)...)
	req.LoggedIn = func(login string) {
		finder.dispatcher.hasLoggedIn.Store(true)
		r.addLogins("handler " + login)
	}
	if req.Jar != nil {
		req.Jar = recordingJar{finder, r}
	}
}

func (r *identityRecorder) addLogins(logins ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.identity.AddLogins(logins...)
}

// recordingJar is a transfer's cookie jar, which records the cookies that it gives out.
type recordingJar struct {
	logins   *loginFinder
	recorder *identityRecorder
}

func (j recordingJar) Cookies(u *url.URL) []*http.Cookie {
	sent, r := j.logins.jar.Cookies(u), j.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, cookie := range sent {
		if !r.ownCookies[cookieKey(cookie)] {
			j.logins.addCookie(&r.identity, u, cookie)
		}
	}
	return sent
}

func (j recordingJar) SetCookies(u *url.URL, received []*http.Cookie) {
	j.logins.jar.SetCookies(u, received)
	r := j.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ownCookies == nil || len(r.ownCookies) > maxOwnCookies {
		r.ownCookies = map[string]bool{}
	}
	for _, cookie := range received {
		r.ownCookies[cookieKey(cookie)] = true
	}
}

func cookieKey(cookie *http.Cookie) string { return identity.Cookie(cookie.Name, cookie.Value) }

// describe returns a text for each thing in l, or in the client's TLS settings, that could identify the caller to u's server.
func (f *loginFinder) describe(u *uri.URL, l login) (logins []string) {
	if l.credential != (schemes.Credential{}) {
		logins = append(logins, fmt.Sprintf("password %q %q", l.credential.User, l.credential.Password))
	}
	portable := secret.Portable(l.header)
	for name, values := range l.header {
		if portable[name] == nil {
			logins = append(logins, fmt.Sprintf("field %s %q", name, values))
		}
	}
	if id := f.access.Tenants.id(u); id != "" {
		logins = append(logins, "tenant "+id)
	}
	if certificate := f.dispatcher.certificateFor(u, f.access.Tenants); certificate != "" {
		logins = append(logins, "certificate "+certificate)
	}
	return logins
}

// describeOpaque is describe for the logins that only u's server can check.
func (f *loginFinder) describeOpaque(u *uri.URL) []string {
	switch {
	case u.Scheme() == "sftp":
		return []string{bySSH}
	case u == f.URL && isSigned(u):
		return []string{bySignature}
	}
	return nil
}

func isSigned(u *uri.URL) bool { return version.Unsigned(u) != u }

// addCookie adds a cookie to id: as the caller's own if the caller may have supplied it, and otherwise as a session's.
func (f *loginFinder) addCookie(id *identity.Identity, u *url.URL, cookie *http.Cookie) {
	if f.access.Jar != nil || f.dispatcher.Jars.MayHaveSupplied(u, cookie) {
		id.AddCookie(cookieKey(cookie))
	} else {
		id.AddSession(cookieKey(cookie))
	}
}

// IdentityBefore returns the transfer's identity, as far as that is known before any request.
// isWhole is false if a request will, or may well, send further logins.
func (t *Transfer) IdentityBefore() (id identity.Identity, isWhole bool) {
	d, logins := t.dispatcher, &t.logins
	id.AddLogins(logins.describe(t.URL, logins.find(t.URL))...)
	if logins.jar != nil && t.Traits().HTTPSemantics {
		u := t.URL.StdURL()
		for _, cookie := range cookies.For(logins.jar, u) {
			logins.addCookie(&id, u, cookie)
		}
	}
	id = id.ResolveSessions(d.hasLoggedIn.Load())
	mayLogInLater := id.IsAnonymous() && (d.Credentials != nil || d.hasOriginLogins())
	hasUnknownLogin := len(t.access.Authorizers) > 0 || logins.describeOpaque(t.URL) != nil || t.Traits().NoPassword
	return id, !mayLogInLater && !hasUnknownLogin
}

// Identity returns the logins and cookies of all the transfer's hops so far. [Dispatcher.NotesIdentities] must be set.
func (t *Transfer) Identity() identity.Identity {
	sent := t.sender.sent
	sent.mu.Lock()
	defer sent.mu.Unlock()
	return sent.identity.ResolveSessions(t.dispatcher.hasLoggedIn.Load())
}

// BringsLogin reports that the call or its URL has a login of its own, whatever the client has.
func (t *Transfer) BringsLogin() bool {
	a := t.access
	userIsToken := t.Traits().HTTPSemantics && t.URL.User() != ""
	hasCredential := a.Credential != schemes.Credential{} || t.URL.Password() != "" || userIsToken
	hasFields := len(a.Header) > len(secret.Portable(a.Header)) || len(a.Authorizers) > 0
	hasCookies := a.Jar != nil && len(cookies.For(a.Jar, t.URL.StdURL())) > 0
	return hasCredential || hasFields || hasCookies || a.Tenants.For(t.URL) != nil
}

package dispatch

import (
	"context"
	"errors"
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

// This file tells who a transfer is to its servers, so that a cache can keep logins apart.

// These stand for logins that cannot be compared, and that do not choose the file. Only a
// transfer that has been to the server has one, so the server judges each caller.
const (
	bySignature = "a signed URL"
	bySSH       = "an SSH login"
)

// shown is what a transfer and its forks have shown to servers. It is safe for concurrent use, and nil keeps nothing.
type shown struct {
	// mu guards the rest.
	mu       sync.Mutex
	identity identity.Identity
	// won has the cookies that the transfer's own replies set. Anyone who asked as it did would get their like.
	won map[string]bool
}

func (s *shown) add(logins ...string) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.identity.AddLogins(logins...)
}

// loginsAt returns all in l, and in the client's settings, that could tell u's server who is asking.
func (t *Transfer) loginsAt(u *uri.URL, l login) (logins []string) {
	if l.credential != (schemes.Credential{}) {
		logins = append(logins, fmt.Sprintf("password %q %q", l.credential.User, l.credential.Password))
	}
	portable := secret.Portable(l.header)
	for name, values := range l.header {
		if portable[name] == nil {
			logins = append(logins, fmt.Sprintf("field %s %q", name, values))
		}
	}
	if certificate := t.dispatcher.certificateFor(u); certificate != "" {
		logins = append(logins, "certificate "+certificate)
	}
	return logins
}

// unnamedLoginsAt returns those of a request for u that are not known before it is made.
func (t *Transfer) unnamedLoginsAt(u *uri.URL) []string {
	switch {
	case u.Scheme() == "sftp":
		return []string{bySSH}
	case u == t.URL && t.isSigned():
		return []string{bySignature}
	}
	return nil
}

// watch has the transfer note all that req, which is for u, will show.
func (t *Transfer) watch(req *schemes.Request, u *uri.URL, l login) {
	if t.shown == nil {
		return
	}
	logins := t.loginsAt(u, l)
	if len(logins) > 0 {
		t.dispatcher.hasLoggedIn.Store(true)
	}
	t.shown.add(append(logins, t.unnamedLoginsAt(u)...)...)
	req.LoggedIn = func(login string) {
		t.dispatcher.hasLoggedIn.Store(true)
		t.shown.add("handler " + login)
	}
	if req.Jar != nil {
		req.Jar = watchedJar{t}
	}
}

// watchedJar is a transfer's jar, which notes the cookies that it gives.
type watchedJar struct{ *Transfer }

func (j watchedJar) Cookies(u *url.URL) []*http.Cookie {
	cookies := j.jar.Cookies(u)
	j.shown.mu.Lock()
	defer j.shown.mu.Unlock()
	for _, cookie := range cookies {
		if !j.shown.won[pairOf(cookie)] {
			j.addCookie(&j.shown.identity, u, cookie)
		}
	}
	return cookies
}

func (j watchedJar) SetCookies(u *url.URL, cookies []*http.Cookie) {
	j.jar.SetCookies(u, cookies)
	j.shown.mu.Lock()
	defer j.shown.mu.Unlock()
	if j.shown.won == nil || len(j.shown.won) > maxWon {
		j.shown.won = map[string]bool{}
	}
	for _, cookie := range cookies {
		j.shown.won[pairOf(cookie)] = true
	}
}

// maxWon is as many cookies as a site may have. One that is forgotten costs a hit in the cache.
const maxWon = 300

func pairOf(cookie *http.Cookie) string { return identity.Cookie(cookie.Name, cookie.Value) }

// addCookie tells a cookie that the caller may have supplied from one that an earlier transfer won.
func (t *Transfer) addCookie(id *identity.Identity, u *url.URL, cookie *http.Cookie) {
	if t.access.Jar != nil || t.dispatcher.Jars.MayHaveSupplied(u, cookie) {
		id.AddCookie(pairOf(cookie))
	} else {
		id.AddSession(pairOf(cookie))
	}
}

// IdentityBefore returns who the transfer is, as far as that is known without asking a server.
// isWhole is false if a request is known to show more, or may well do so.
func (t *Transfer) IdentityBefore() (id identity.Identity, isWhole bool) {
	id.AddLogins(t.loginsAt(t.URL, t.login(t.URL))...)
	if t.jar != nil && t.Traits().HTTPSemantics {
		u := t.URL.StdURL()
		for _, cookie := range cookies.For(t.jar, u) {
			t.addCookie(&id, u, cookie)
		}
	}
	d := t.dispatcher
	id = id.Settled(d.hasLoggedIn.Load())
	mayLogInLater := id.IsAnonymous() && (d.Credentials != nil || d.hasOriginLogins())
	logsInUnseen := len(t.access.Authorizers) > 0 || t.unnamedLoginsAt(t.URL) != nil || t.Traits().NoPassword
	return id, !mayLogInLater && !logsInUnseen
}

// Identity returns who the transfer has been, on all its hops so far. The dispatcher must note identities.
func (t *Transfer) Identity() identity.Identity {
	t.shown.mu.Lock()
	defer t.shown.mu.Unlock()
	return t.shown.identity.Settled(t.dispatcher.hasLoggedIn.Load())
}

// ProbeAccess fails unless the server describes the resource at the first asking. [Transfer.Identity]
// then has what that took. A URL that is signed for GET is asked by GET.
func (t *Transfer) ProbeAccess(ctx context.Context) error {
	_, err := t.Probe(ctx)
	if errors.Is(err, errors.ErrUnsupported) && t.isSigned() {
		_, err = t.statByOpening(ctx, RequestOptions{once: true})
	}
	return err
}

func (t *Transfer) isSigned() bool { return version.Unsigned(t.URL) != t.URL }

// BringsLogin reports that the call or its URL has a login of its own, whatever the client has.
func (t *Transfer) BringsLogin() bool {
	a := t.access
	hasCredential := a.Credential != schemes.Credential{} || userinfo(t.URL).Password != "" || t.Traits().HTTPSemantics && t.URL.User() != ""
	hasFields := len(a.Header) > len(secret.Portable(a.Header)) || len(a.Authorizers) > 0
	hasCookies := a.Jar != nil && len(cookies.For(a.Jar, t.URL.StdURL())) > 0
	return hasCredential || hasFields || hasCookies
}

// Package jars keeps the cookies of each login apart, since a session cookie
// stands for the login that obtained it. Each jar that it makes is bounded.
//
// It may assume that a jar keeps each cookie to its own site.
package jars

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/publicsuffix"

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

// maxCookie is four times what browsers take. It counts the name, value, host, domain and path.
const maxCookie = 16 << 10

// amount is a number of cookies, and their bytes.
type amount struct{ count, bytes int }

func (a amount) exceeds(limit amount) bool { return a.count > limit.count || a.bytes > limit.bytes }

var (
	// siteLimit keeps one site from pushing out the cookies of all others. Browsers keep 180.
	siteLimit = amount{300, 256 << 10}
	// sharedLimit is for a jar of which a client has one, and loginLimit for those of which it has many.
	sharedLimit = amount{3000, 4 << 20}
	loginLimit  = siteLimit
)

// bounded is a jar that drops the least recently used cookies past its limits. The jar of
// net/http has no limit and cannot be listed, so this keeps a record of what it was given.
type bounded struct {
	jar   http.CookieJar
	limit amount

	// mu guards the rest, and keeps the jar in step with it.
	mu    sync.Mutex
	sites map[string][]*record
	total amount
	clock uint64
}

// address is all that is needed to remove a cookie.
type address struct{ host, domain, path, name string }

type record struct {
	address
	site, value string
	used        uint64
}

func (r *record) size() int {
	return len(r.host) + len(r.domain) + len(r.path) + len(r.name) + len(r.value)
}

func newBounded(limit amount) *bounded {
	jar, _ := cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}) // it never fails
	return &bounded{jar: jar, limit: limit, sites: map[string][]*record{}}
}

func siteOf(host string) string {
	if site, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return site
	}
	return host
}

// Cookies marks those that it returns as used, so that a session outlasts a flood of others.
func (b *bounded) Cookies(u *url.URL) []*http.Cookie {
	cookies := b.jar.Cookies(u)
	if len(cookies) == 0 {
		return cookies
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.clock++
	for _, r := range b.sites[siteOf(u.Hostname())] {
		if slices.ContainsFunc(cookies, func(c *http.Cookie) bool { return c.Name == r.name && c.Value == r.value }) {
			r.used = b.clock
		}
	}
	return cookies
}

// SetCookies ignores a cookie that is over maxCookie.
func (b *bounded) SetCookies(u *url.URL, cookies []*http.Cookie) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, cookie := range cookies {
		r := newRecord(u, cookie)
		if r.size() > maxCookie {
			continue
		}
		own := *cookie
		own.Domain, own.Path, own.Name, own.Value = r.domain, r.path, r.name, r.value
		b.jar.SetCookies(r.url(u.Scheme), []*http.Cookie{&own})
		b.add(r)
	}
}

// newRecord copies each string, since a part of a header or a URL keeps the whole in memory.
func newRecord(u *url.URL, cookie *http.Cookie) *record {
	path := cookie.Path
	if !strings.HasPrefix(path, "/") {
		path = cmp.Or(u.Path[:max(strings.LastIndex(u.Path, "/"), 0)], "/")
	}
	at := address{strings.Clone(u.Host), strings.Clone(cookie.Domain), strings.Clone(path), strings.Clone(cookie.Name)}
	return &record{address: at, site: strings.Clone(siteOf(u.Hostname())), value: strings.Clone(cookie.Value)}
}

func (a address) url(scheme string) *url.URL { return &url.URL{Scheme: scheme, Host: a.host} }

func (b *bounded) add(r *record) {
	if i := slices.IndexFunc(b.sites[r.site], func(old *record) bool { return old.address == r.address }); i >= 0 {
		b.forget(b.sites[r.site][i])
	}
	b.clock++
	r.used = b.clock
	b.sites[r.site] = append(b.sites[r.site], r)
	b.total = amount{b.total.count + 1, b.total.bytes + r.size()}
	for amountOf(b.sites[r.site]).exceeds(siteLimit) {
		b.evict(leastUsed(b.sites[r.site]))
	}
	for b.total.exceeds(b.limit) {
		var candidates []*record
		for _, records := range b.sites {
			candidates = append(candidates, leastUsed(records))
		}
		b.evict(leastUsed(candidates))
	}
}

func (b *bounded) evict(r *record) {
	b.jar.SetCookies(r.url("https"), []*http.Cookie{{Name: r.name, Domain: r.domain, Path: r.path, MaxAge: -1}})
	b.forget(r)
}

func (b *bounded) forget(r *record) {
	b.total = amount{b.total.count - 1, b.total.bytes - r.size()}
	b.sites[r.site] = slices.DeleteFunc(b.sites[r.site], func(other *record) bool { return other == r })
	if len(b.sites[r.site]) == 0 {
		delete(b.sites, r.site)
	}
}

func amountOf(records []*record) amount {
	sum := amount{count: len(records)}
	for _, r := range records {
		sum.bytes += r.size()
	}
	return sum
}

func leastUsed(records []*record) *record {
	return slices.MinFunc(records, func(a, b *record) int { return cmp.Compare(a.used, b.used) })
}

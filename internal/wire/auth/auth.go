// Package auth logs in to web servers and proxies, by Basic or Digest.
//
// It assumes that a login may be sent to the place that it is given for.
package auth

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/recent"
	"github.com/fetch/fetch/schemes"
)

// maxAnswers covers a remembered nonce that has expired, and one that expires on its way.
const maxAnswers = 3

// Memory keeps each place's last challenge. That saves a round trip, and keeps the
// password from going by Basic where Digest is spoken. It is safe for concurrent use.
type Memory struct {
	demands recent.Map[account, demand]
}

// demand is how a place has asked for a login. The zero value says that it has not.
type demand struct {
	asked bool
	// digest is nil while the scheme is Basic.
	digest *digest
}

type account struct{ place, user string }

// Login is the attempts of one exchange to log in at one place.
type Login struct {
	memory     *Memory
	account    account
	credential schemes.Credential
	// refused is the kind of error that a wrong password gives.
	refused error
	demand
	// awaits says that nothing is sent until the place has asked.
	awaits bool
	// conclusive says that the last field used a new nonce, so that its refusal is the password's.
	conclusive bool
	answers    int
}

// Login starts a login at place, a host with its port. The credential may be zero.
func (m *Memory) Login(place string, credential schemes.Credential) *Login {
	l := &Login{memory: m, account: account{place, credential.User}, credential: credential, refused: schemes.ErrLogin}
	if l.isGiven() {
		l.demand = m.demands.Get(l.account)
	}
	return l
}

// ProxyLogin is Login with what a proxy's URL holds.
func (m *Memory) ProxyLogin(proxy *url.URL) *Login {
	password, _ := proxy.User.Password()
	l := m.Login("the proxy "+proxy.Host, schemes.Credential{User: proxy.User.Username(), Password: password})
	l.refused = fault.ErrProxyLogin
	return l
}

// AwaitChallenge withholds the credential until the place asks for it, unless it has done so before.
func (l *Login) AwaitChallenge() { l.awaits = true }

// IsWithheld reports that there is a credential, and that Field does not send it yet.
func (l *Login) IsWithheld() bool { return l.isGiven() && l.awaits && !l.asked }

func (l *Login) isGiven() bool { return l.credential != schemes.Credential{} }

// Field returns the value of Authorization or Proxy-Authorization, or "" for none.
// Unless it awaits a challenge, it starts with Basic, since many servers hide what needs a login.
func (l *Login) Field(method, target string) (field string) {
	switch {
	case !l.isGiven(), l.IsWithheld():
		return ""
	case l.digest == nil:
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(l.credential.User+":"+l.credential.Password))
	}
	field, l.conclusive = l.digest.answer(l.credential, method, target)
	return field
}

// Refused takes the challenges of a 401 or 407, and completes the refusal with
// what they say. It reports whether the next Field may fare better.
func (l *Login) Refused(refusal *schemes.StatusError, fields []string) (again bool) {
	offered := parseChallenges(fields)
	next := bestDigest(offered)
	takesBasic := len(offered) == 0 || offers(offered, "Basic")
	refusal.Kind = fs.ErrPermission
	switch {
	case next == nil && !takesBasic:
		refusal.Message += fmt.Sprintf(": %s wants a login by %s, %s", l.account.place, names(offered), advice(offered))
		return false
	case !l.isGiven():
		refusal.Message += ": " + l.account.place + " wants a login"
		return false
	}
	refusal.Message += ": " + l.account.place + " refused the login"
	refusal.Kind = l.refused
	switch {
	case l.IsWithheld():
		again = true
	case l.digest == nil:
		again = next != nil && !takesBasic // if it takes Basic, that was the password's try
	case next == nil:
		again = !l.awaits || offers(offered, "Basic") // a bare 401 may only mean a wrong password
	default:
		again = next.isStale() || !l.conclusive || next.params["realm"] != l.digest.params["realm"]
	}
	if !again || l.answers == maxAnswers {
		return false
	}
	l.answers++
	l.demand = demand{asked: true, digest: next}
	return true
}

// Remember lets later exchanges start where this one has got to.
func (l *Login) Remember() {
	if l.answers > 0 {
		l.memory.demands.Set(l.account, l.demand)
	}
}

// bestDigest returns the first that can be answered, as servers list what they prefer first.
func bestDigest(offered []challenge) *digest {
	for _, c := range offered {
		if !c.is("Digest") {
			continue
		}
		if d := newDigest(c); d != nil {
			return d
		}
	}
	return nil
}

func offers(offered []challenge, scheme string) bool {
	return slices.ContainsFunc(offered, func(c challenge) bool { return c.is(scheme) })
}

func advice(offered []challenge) string {
	if offers(offered, "Bearer") {
		return "which takes a valid token in an Authorization header"
	}
	return "which is not supported"
}

func names(offered []challenge) string {
	var all []string
	for _, c := range offered {
		name := c.scheme
		if c.is("Digest") {
			name = fmt.Sprintf("Digest (%s)", strings.TrimSpace(c.params["algorithm"]+" "+c.params["qop"]))
		}
		all = append(all, fmt.Sprintf("%.40s", name))
	}
	return strings.Join(slices.Compact(all), " or ")
}

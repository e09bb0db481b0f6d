// Package auth logs in to web servers and proxies, by Basic or Digest.
//
// It assumes that a login may be sent to the host that it is given for.
package auth

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/quoted"
	"github.com/fetch/fetch/internal/base/recent"
	"github.com/fetch/fetch/schemes"
)

// maxAnswers covers a remembered nonce that has expired, and one that expires on its way.
const maxAnswers = 3

// Memory keeps each host's last challenge. That saves a round trip, and keeps the
// password from going by Basic where Digest is spoken. It is safe for concurrent use.
type Memory struct {
	states recent.Map[account, state]
}

// state is how a host has asked for a login. The zero value says that it has not.
type state struct {
	asked bool
	// digest is nil while the scheme is Basic.
	digest *digest
}

type account struct{ host, user string }

// Login is the attempts of one exchange to log in at one host.
type Login struct {
	memory     *Memory
	account    account
	credential schemes.Credential
	// refused is the kind of error that a wrong password gives.
	refused error
	state
	// waitsForChallenge says that nothing is sent until the host has asked.
	waitsForChallenge bool
	// conclusive says that the last header used a new nonce, so that a refusal means a wrong password.
	conclusive bool
	answers    int
}

// Login starts a login at host, which includes its port. The credential may be zero.
func (m *Memory) Login(host string, credential schemes.Credential) *Login {
	l := &Login{memory: m, account: account{host, credential.User}, credential: credential, refused: schemes.ErrLogin}
	if l.isGiven() {
		l.state = m.states.Get(l.account)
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

// AwaitChallenge withholds the credential until the host asks for it, unless it has done so before.
func (l *Login) AwaitChallenge() { l.waitsForChallenge = true }

// IsWithheld reports that there is a credential, and that Field does not send it yet.
func (l *Login) IsWithheld() bool { return l.isGiven() && l.waitsForChallenge && !l.asked }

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

// Refused handles the challenges of a 401 or 407, and adds what they say to
// refusal. It reports whether to send the request again, with a new Field.
func (l *Login) Refused(refusal *schemes.StatusError, fields []string) (again bool) {
	offered := parseChallenges(fields)
	next := bestDigest(offered)
	takesBasic := len(offered) == 0 || offers(offered, "Basic")
	refusal.Kind = fs.ErrPermission
	switch {
	case next == nil && !takesBasic:
		refusal.Message += fmt.Sprintf(": %s wants a login by %s, %s", l.account.host, names(offered), advice(offered))
		return false
	case !l.isGiven():
		refusal.Message += ": " + l.account.host + " wants a login"
		return false
	}
	refusal.Message += ": " + l.account.host + " refused the login"
	refusal.Kind = l.refused
	switch {
	case l.IsWithheld():
		again = true
	case l.digest == nil:
		again = next != nil && !takesBasic // if it takes Basic, that was the password's try
	case next == nil:
		again = !l.waitsForChallenge || offers(offered, "Basic") // a bare 401 may only mean a wrong password
	default:
		again = next.isStale() || !l.conclusive || next.params["realm"] != l.digest.params["realm"]
	}
	if !again || l.answers == maxAnswers {
		return false
	}
	l.answers++
	l.state = state{asked: true, digest: next}
	return true
}

// Remember stores the last challenge, so that later exchanges can answer it at once.
func (l *Login) Remember() {
	if l.answers > 0 {
		l.memory.states.Set(l.account, l.state)
	}
}

// bestDigest returns the first Digest challenge that is supported, since servers list what they prefer first.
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

// challenge is one way to log in that a server offers.
type challenge struct {
	scheme string
	// params has its names in lower case.
	params map[string]string
}

func (c challenge) is(scheme string) bool { return strings.EqualFold(c.scheme, scheme) }

// maxChallenges is far more than there are schemes.
const maxChallenges = 32

// parseChallenges reads WWW-Authenticate or Proxy-Authenticate fields (RFC 9110,
// section 11). A field may hold several, so a comma ends a parameter or a challenge.
func parseChallenges(fields []string) (all []challenge) {
	for _, rest := range fields {
		for rest != "" && len(all) <= maxChallenges {
			var word string
			word, rest = cutToken(strings.TrimLeft(rest, " \t,"))
			after, isParam := strings.CutPrefix(strings.TrimLeft(rest, " \t"), "=")
			switch {
			case word == "":
				_, rest, _ = strings.Cut(rest, ",")
			case isParam && len(all) > 0:
				all[len(all)-1].params[strings.ToLower(word)], rest = cutValue(strings.TrimLeft(after, " \t"))
			default:
				all = append(all, challenge{scheme: word, params: map[string]string{}})
				rest = skipBlob(rest)
			}
		}
	}
	return all
}

func cutToken(text string) (token, rest string) {
	end := strings.IndexFunc(text, func(r rune) bool { return !httpguts.IsTokenRune(r) })
	if end < 0 {
		return text, ""
	}
	return text[:end], text[end:]
}

// skipBlob drops the base64 that some schemes have in place of parameters.
func skipBlob(text string) string {
	first, rest, _ := strings.Cut(text, ",")
	if strings.Contains(strings.TrimRight(first, "= \t"), "=") {
		return text
	}
	return rest
}

func cutValue(text string) (value, rest string) {
	if !strings.HasPrefix(text, `"`) {
		value, rest, _ = strings.Cut(text, ",")
		return strings.TrimSpace(value), rest
	}
	value, rest, _ = quoted.Cut(text)
	return value, rest
}

package auth

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/fetch/fetch/schemes"
)

func TestChallengesAreToldApart(t *testing.T) {
	for field, want := range map[string]string{
		`Basic realm="a, \"b\"", Digest Nonce=1 ,qop = "auth"`: `[{Basic map[realm:a, "b"]} {Digest map[nonce:1 qop:auth]}]`,
		`Negotiate YWJj==, NTLM`:                               `[{Negotiate map[]} {NTLM map[]}]`,
		`,, Digest realm="cut`:                                 `[{Digest map[realm:cut]}]`,
	} {
		got := fmt.Sprint(parseChallenges([]string{field}))
		if got != want {
			t.Errorf("%s: got %s", field, got)
		}
	}
}

func TestWhatIsSentAfterEachRefusal(t *testing.T) {
	const fresh, stale = `Digest nonce="1"`, `Digest nonce="2", stale=true`
	for name, c := range map[string]struct {
		challenges []string
		want       string
	}{
		"a wrong password":        {[]string{fresh, fresh}, "[Basic Digest]"},
		"Basic is taken too":      {[]string{fresh + ", Basic"}, "[Basic]"},
		"a nonce that expires":    {[]string{fresh, stale, fresh}, "[Basic Digest Digest]"},
		"one that always does":    {[]string{stale, stale, stale, stale, stale}, "[Basic Digest Digest Digest]"},
		"nothing that is spoken":  {[]string{"NTLM"}, "[Basic]"},
		"a second, known, choice": {[]string{"Digest algorithm=X, " + fresh, fresh}, "[Basic Digest]"},
	} {
		login := new(Memory).Login("host", schemes.Credential{User: "ann", Password: "secret"})
		var sent []string
		for _, challenge := range c.challenges {
			sent = append(sent, strings.Fields(login.Field("GET", "/"))[0])
			if !login.Refused(new(schemes.StatusError), []string{challenge}) {
				break
			}
		}
		if fmt.Sprint(sent) != c.want {
			t.Errorf("%s: got %s", name, sent)
		}
	}
}

func FuzzChallenge(f *testing.F) {
	f.Add(`Digest realm="a\"", nonce="n", qop="auth", algorithm=MD5-sess, opaque="", userhash=true`)
	f.Fuzz(func(t *testing.T, challenge string) {
		login := new(Memory).Login("host", schemes.Credential{User: "ann", Password: "secret"})
		login.Refused(new(schemes.StatusError), []string{challenge})
		field := login.Field("GET", "/")
		if httpguts.ValidHeaderFieldValue(challenge) && !httpguts.ValidHeaderFieldValue(field) {
			t.Errorf("got %q", field)
		}
	})
}

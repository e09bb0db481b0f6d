package identity

import (
	"fmt"
	"strings"
	"testing"
)

func of(session string, logins ...string) (id Identity) {
	id.AddLogins(logins...)
	if session != "" {
		id.AddSession(Cookie("id", session))
	}
	return id
}

func TestWhichIdentitiesAreEqual(t *testing.T) {
	for name, c := range map[string]struct {
		a, b               Identity
		hasLoggedIn, equal bool
	}{
		"logins in another order":   {of("", "x", "y"), of("", "y", "x", "y"), true, true},
		"another login":             {of("", "x"), of("", "y"), true, false},
		"one login, two sessions":   {of("1", "x"), of("2", "x"), true, true},
		"anonymous sessions":        {of("1"), of(""), false, true},
		"sessions after a sign-on":  {of("1"), of("2"), true, false},
		"a session after a sign-on": {of("1"), of(""), true, false},
	} {
		a, b := c.a.ResolveSessions(c.hasLoggedIn), c.b.ResolveSessions(c.hasLoggedIn)
		if got := fmt.Sprint(a.Parts()) == fmt.Sprint(b.Parts()); got != c.equal {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestACopyIsIndependentAndHoldsNoPassword(t *testing.T) {
	id := of("", "a", "hunter2", "c")
	before := fmt.Sprint(id)
	other := id
	other.AddLogins("b", "d")
	if fmt.Sprint(id) != before || strings.Contains(before, "hunter2") {
		t.Errorf("%s became %v", before, id)
	}
}

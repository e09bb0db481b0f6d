package dispatch

import (
	"net/http"
	"strings"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// A shorter secret would match ordinary words in a message.
const minSecret = 4

// login returns what may be sent to u. It is worked out afresh for each hop,
// so nothing is carried from one origin to another.
func (t *Transfer) login(u *uri.URL) (credential schemes.Credential, header http.Header) {
	credential = userinfo(u)
	if home := t.access.Home; u == home || u.Origin() == home.Origin() {
		header = t.access.Header
		if given := t.access.Credential; given != (schemes.Credential{}) {
			credential = given
		} else if credential == (schemes.Credential{}) {
			credential = userinfo(home)
		}
	}
	if lookup := t.dispatcher.Credentials; lookup != nil && credential.Password == "" && u.Host() != "" {
		if stored, ok := lookup(u.WithUser(credential.User, "")); ok {
			credential = stored
		}
	}
	if t.access.Decode {
		header = acceptCompressed(header)
	}
	return credential, header
}

func userinfo(u *uri.URL) schemes.Credential {
	return schemes.Credential{User: u.User(), Password: u.Password()}
}

// Describe returns err's text without the transfer's secrets, which a server
// or a handler may have echoed.
func (t *Transfer) Describe(err error) string {
	credential, _ := t.login(t.URL)
	text := err.Error()
	for _, secret := range []string{credential.Password, t.URL.Password()} {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	if query := t.URL.Query(); strings.Contains(query, "=") {
		text = strings.ReplaceAll(text, "?"+query, "?***")
	}
	return text
}

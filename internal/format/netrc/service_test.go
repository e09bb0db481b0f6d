package netrc_test

import (
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/format/netrc"
	"github.com/fetch/fetch/uri"
)

func TestAnEntryWithAPortOrProtocolIsForThatAlone(t *testing.T) {
	logins, err := netrc.Parse(strings.NewReader(`
machine h login imap password p port 993
machine h login web password p protocol HTTPS
machine h login admin password p port 8080 protocol http
machine h login shell password p port ssh
machine h login mail password p port 587`))
	if err != nil {
		t.Fatal(err)
	}
	for url, want := range map[string]string{
		"https://h": "web", "http://h": "", "ftp://h": "", "ftp://h:8080": "", "http://h:8080": "admin", "sftp://h": "shell", "smtp://h": "mail",
	} {
		u, _ := uri.Parse(url)
		if got, _ := logins.Lookup(u); got.User != want {
			t.Errorf("%s: got %q; want %q", url, got.User, want)
		}
	}
}

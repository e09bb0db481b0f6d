package uri_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/uri"
)

var strict = uri.Parser{Strict: true}

func TestStrictModePassesWebPlatformTests(t *testing.T) {
	type testCase struct {
		Input, Href, Protocol, Username, Password, Pathname, Search, Hash string
		Base                                                              *string
		Failure                                                           bool
	}
	for _, c := range testenv.ConformanceJSON[testCase](t, "wpt-url/urltestdata.json") {
		var base, u *uri.URL
		var err error
		if c.Base != nil {
			base, err = strict.Parse(*c.Base)
		}
		if err == nil {
			u, err = strict.Resolve(base, c.Input)
		}
		if c.Failure || err != nil {
			if c.Failure != (err != nil) {
				t.Errorf("%q against %v: got %v, %v; want %q", c.Input, base, u, err, c.Href)
			}
			continue
		}
		got := [...]string{u.String(), u.Scheme() + ":", u.User(), u.Password(), u.Path(), u.Query(), u.Fragment()}
		want := [...]string{c.Href, c.Protocol, uri.Unescape(c.Username), uri.Unescape(c.Password), c.Pathname,
			strings.TrimPrefix(c.Search, "?"), strings.TrimPrefix(c.Hash, "#")}
		if got != want {
			t.Errorf("%q against %v:\n got %q\nwant %q", c.Input, base, got, want)
		}
	}
}

func TestInternationalHostsPassWebPlatformTests(t *testing.T) {
	type testCase struct{ Input, Output string }
	var passed, total int
	for _, name := range []string{"wpt-url/IdnaTestV2.json", "wpt-url/toascii.json"} {
		for _, c := range testenv.ConformanceJSON[testCase](t, name) {
			if c.Input == "" {
				continue // https:///x has the host x
			}
			var got string
			if u, err := strict.Parse("https://" + c.Input + "/x"); err == nil {
				got = u.Host()
			}
			total++
			if got == c.Output {
				passed++
			} else {
				t.Logf("%+q: got %q, want %q", c.Input, got, c.Output)
			}
		}
	}
	t.Logf("%d of %d pass", passed, total)
	if passed*1000 < total*965 {
		t.Errorf("%d of %d hosts pass, which is under 96.5%%", passed, total)
	}
}

func TestRFC3986Examples(t *testing.T) {
	type testCase struct {
		Base, Input, Href string
		WHATWG            string `json:"whatwg_href"`
	}
	for _, c := range testenv.ConformanceJSON[testCase](t, "rfc/rfc3986-5.4.json") {
		if u, err := parse(t, c.Base).Resolve(c.Input); err != nil || u.String() != cmp.Or(c.WHATWG, c.Href) {
			t.Errorf("%q: got %v, %v; want %s", c.Input, u, err, cmp.Or(c.WHATWG, c.Href))
		}
	}
}

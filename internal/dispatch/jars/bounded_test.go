package jars

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func at(host, path string) *url.URL { return &url.URL{Scheme: "https", Host: host, Path: path} }

func TestAJarStaysWithinItsLimits(t *testing.T) {
	oneSite := func(i int) *url.URL { return at(fmt.Sprint("h", i%7, ".example.org"), fmt.Sprint("/", i, "/f")) }
	manySites := func(i int) *url.URL { return at(fmt.Sprint("site", i, ".org"), "/") }
	for name, c := range map[string]struct {
		jar   http.CookieJar
		where func(int) *url.URL
		size  int
		limit amount
	}{
		"small ones of a site":     {NewSet(nil).Anonymous, oneSite, 1, siteLimit},
		"large ones of a site":     {NewSet(nil).Anonymous, oneSite, 4000, siteLimit},
		"small ones of many sites": {NewSet(nil).Anonymous, manySites, 1, sharedLimit},
		"large ones of many sites": {NewSet(nil).Anonymous, manySites, 4000, sharedLimit},
		"a call's own jar":         {NewSet(nil).Apart(), manySites, 4000, loginLimit},
	} {
		const count = 3200
		for i := range count {
			c.jar.SetCookies(c.where(i), []*http.Cookie{{Name: "c", Value: strings.Repeat("v", c.size)}})
		}
		var kept amount
		for i := range count {
			n := len(c.jar.Cookies(c.where(i)))
			kept = amount{kept.count + n, kept.bytes + n*c.size}
		}
		isNearlyFull := amount{kept.count * 11 / 10, kept.bytes * 11 / 10}.exceeds(c.limit)
		if kept.exceeds(c.limit) || !isNearlyFull || len(c.jar.Cookies(c.where(count-1))) != 1 {
			t.Errorf("%s: kept %v; want nearly %v, with the newest", name, kept, c.limit)
		}
	}
}

func TestAFloodKeepsASessionAndOtherSitesAndTheUsersFile(t *testing.T) {
	jar, err := Loaded(func(jar http.CookieJar) error {
		for i := range 2 * siteLimit.count {
			jar.SetCookies(at("mine.org", "/"), []*http.Cookie{{Name: fmt.Sprint("c", i), Value: "v"}})
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	jar.SetCookies(at("other.org", "/"), []*http.Cookie{{Name: "other", Value: "v"}, {Name: "huge", Value: strings.Repeat("v", maxCookie)}})
	jar.SetCookies(at("www.flood.org", "/"), []*http.Cookie{{Name: "session", Value: "v", Domain: "flood.org"}})
	for i := range 2 * sharedLimit.count {
		u := at("files.flood.org", fmt.Sprint("/", i, "/f"))
		jar.Cookies(u)
		jar.SetCookies(u, []*http.Cookie{{Name: "seen", Value: "v"}})
	}
	for host, want := range map[string]int{"mine.org": 2 * siteLimit.count, "other.org": 1, "flood.org": 1} {
		if got := len(jar.Cookies(at(host, "/"))); got != want {
			t.Errorf("%s has %d cookies; want %d", host, got, want)
		}
	}
}

func TestTheJarsOfLoginsAreCounted(t *testing.T) {
	set := NewSet(nil)
	home, _ := uri.Parse("https://example.org")
	for i := range 2 * maxLogins {
		set.For(home, schemes.Credential{User: fmt.Sprint(i)}, nil)
	}
	if len(set.logins) != maxLogins {
		t.Errorf("got %d jars", len(set.logins))
	}
}

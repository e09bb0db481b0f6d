package version

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func TestWhatTwoStampsShow(t *testing.T) {
	then := time.Date(1999, 1, 1, 0, 0, 0, 0, time.UTC)
	tagged := Stamp{Tag: "a", Strong: true, Size: 9, ModTime: then, Settled: true}
	timed := Stamp{Size: 9, ModTime: then, Settled: true}
	with := func(s Stamp, change func(*Stamp)) Stamp {
		change(&s)
		return s
	}
	later := func(s *Stamp) { s.ModTime = then.Add(time.Second) }
	type shown struct{ proves, provesSame, contradicts bool }
	for name, c := range map[string]struct {
		first, second Stamp
		want          shown
	}{
		"one tag":                   {tagged, tagged, shown{proves: true, provesSame: true}},
		"one tag, two times":        {tagged, with(tagged, later), shown{proves: true, provesSame: true}},
		"one size and time":         {timed, timed, shown{proves: true, provesSame: true}},
		"a tag that is dropped":     {tagged, timed, shown{proves: true, provesSame: true}},
		"a weak tag alone":          {Stamp{Tag: "w", Size: 9}, Stamp{Tag: "w", Size: 9}, shown{provesSame: true}},
		"a time and no size":        {with(timed, func(s *Stamp) { s.Size = -1 }), timed, shown{provesSame: true}},
		"a size alone":              {Stamp{Size: 9}, Stamp{Size: 9}, shown{}},
		"a tag seen when fresh":     {with(tagged, func(s *Stamp) { s.Settled = false }), tagged, shown{}},
		"one tag, another location": {tagged, with(tagged, func(s *Stamp) { s.Location = "p" }), shown{}},
		"a weak tag made strong":    {Stamp{Tag: "W/a", Size: 9, ModTime: then}, tagged, shown{}},
		"two tags":                  {tagged, with(tagged, func(s *Stamp) { s.Tag = "b" }), shown{contradicts: true}},
		"two sizes":                 {tagged, with(tagged, func(s *Stamp) { s.Size = 8 }), shown{contradicts: true}},
		"two times":                 {timed, with(timed, later), shown{contradicts: true}},
	} {
		got := shown{c.first.Proves(c.second), c.first.ProvesSame(c.second), c.first.Contradicts(c.second)}
		if got != c.want {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWhenATimeHasSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now := time.Now()
		hourAgo := now.Add(-time.Hour)
		for name, c := range map[string]struct {
			info schemes.Info
			want bool
		}{
			"a second ago":          {schemes.Info{ModTime: now.Add(-time.Second)}, false},
			"two seconds ago":       {schemes.Info{ModTime: now.Add(-2 * time.Second)}, true},
			"a fine time, just now": {schemes.Info{ModTime: now.Add(-time.Millisecond)}, false},
			"a fine time":           {schemes.Info{ModTime: now.Add(-21 * time.Millisecond)}, true},
			"in another zone":       {schemes.Info{ModTime: now.Add(time.Hour)}, true},
			"now for the server":    {schemes.Info{ModTime: hourAgo, Header: http.Header{"Date": {hourAgo.UTC().Format(http.TimeFormat)}}}, false},
			"now, with an ETag":     {schemes.Info{ModTime: now, Version: `"a"`, Header: http.Header{"Etag": {`"a"`}}}, false},
			"now, with a promise":   {schemes.Info{ModTime: now, Version: "a"}, true},
		} {
			if Of(c.info).Provable() != c.want {
				t.Errorf("%s: want %t", name, c.want)
			}
		}
	})
}

func TestWhichRedirectsLeadToAnotherPlace(t *testing.T) {
	asked, _ := uri.Parse("https://example.org/a%20b?id=1")
	for location, want := range map[string]bool{
		"": false, "//mirror.example/a b?id=1": false, "?id=1&signature=2": false, "?id=2": true, "?ID=1&version=2": true, "/v2/a%20b?id=1": true,
	} {
		found, _ := asked.Resolve(location)
		if (Location(asked, found) != "") != want {
			t.Errorf("%s: want %t", location, want)
		}
	}
}

func TestWhichParametersChooseAnotherLocation(t *testing.T) {
	asked, _ := uri.Parse("https://h/latest")
	for name, chooses := range map[string]bool{
		"id": true, "author": true, "tokenizer": true, "authority": true,
		"access_token": false, "Authorization": false, "auth": false, "X-Amz-Date": false, "author_token": false,
	} {
		a, _ := asked.Resolve("/f?" + name + "=a")
		b, _ := asked.Resolve("/f?" + name + "=b")
		if got := Location(asked, a) != Location(asked, b); got != chooses {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

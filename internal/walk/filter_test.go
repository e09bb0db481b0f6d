package walk

import (
	"slices"
	"strings"
	"testing"
)

var filtered = []string{"index.html", "assets/app.css", "assets/img/logo.png", "apps/shop/assets/a.css", "apps/cache/x", "apps/shop/cache/y", "cache"}

func choose(keep func(path []string) bool) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(filtered), func(name string) bool { return !keep(strings.Split(name, "/")) }), " ")
}

func TestAPatternSelectsTheSameFilesToIncludeAndToExclude(t *testing.T) {
	for pattern, want := range map[string]string{
		"assets/*":    "assets/app.css assets/img/logo.png",
		"./assets":    "assets/app.css assets/img/logo.png",
		"/ASSETS/":    "assets/app.css assets/img/logo.png",
		"assets":      "assets/app.css assets/img/logo.png apps/shop/assets/a.css",
		"*.css":       "assets/app.css apps/shop/assets/a.css",
		"cache":       "apps/cache/x apps/shop/cache/y cache",
		"cache/":      "apps/cache/x apps/shop/cache/y",
		"./cache":     "cache",
		"*/cache/*":   "apps/cache/x",
		"**/cache/*":  "apps/cache/x apps/shop/cache/y",
		"./index.htm": "",
	} {
		included := choose(func(path []string) bool { return Filter{Include: []string{pattern}}.Allows(path, false) })
		excluded := choose(func(path []string) bool { return !Filter{Exclude: []string{pattern}}.Allows(path, false) })
		if included != want || excluded != want {
			t.Errorf("%s includes %q and excludes %q; want %q", pattern, included, excluded, want)
		}
	}
}

func TestAnExcludeProtectsAtAnyDepth(t *testing.T) {
	for pattern, want := range map[string]string{
		"*/cache/*":  "apps/cache/x apps/shop/cache/y",
		"assets/*":   "assets/app.css assets/img/logo.png apps/shop/assets/a.css",
		"/assets/*":  "assets/app.css assets/img/logo.png",
		"./assets/*": "assets/app.css assets/img/logo.png",
		"shop/**":    "apps/shop/assets/a.css apps/shop/cache/y",
		"/a**.css":   "assets/app.css apps/shop/assets/a.css",
		"img/***":    "assets/img/logo.png",
	} {
		if got := choose(func(path []string) bool { return Filter{Exclude: []string{pattern}}.Protects(path, false) }); got != want {
			t.Errorf("%s protects %q; want %q", pattern, got, want)
		}
	}
}

func TestAFilterKnowsPOSIXClasses(t *testing.T) {
	for class, c := range map[string]struct{ in, out string }{
		"digit": {"7", "a"}, "upper": {"A", "7"}, "alnum": {"a", "-"}, "space": {"\t", "a"}, "punct": {"]", "a"}, "graph": {"!", " "},
	} {
		f := Filter{Exclude: []string{"[[:" + class + ":]].o"}}
		if f.Validate() != nil || !f.Protects([]string{"d", c.in + ".o"}, false) || !f.Allows([]string{c.out + ".o"}, false) {
			t.Errorf("%s should have %q, and not %q", class, c.in, c.out)
		}
	}
}

package uri_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/uri"
)

func parse(t testing.TB, text string) *uri.URL {
	t.Helper()
	u, err := uri.Parse(text)
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return u
}

func TestComponents(t *testing.T) {
	u := parse(t, "HTTPS://me%40x:p%23w@Bücher.example:8443/a%2Fb/ü/?q=1+2&q=%26&flag#top%20")
	got := []string{u.Scheme(), u.User(), u.Password(), u.Host(), u.HostUnicode(), u.Address(), u.Origin(), u.Path(), u.Query(), u.Fragment()}
	want := []string{"https", "me@x", "p#w", "xn--bcher-kva.example", "bücher.example", "xn--bcher-kva.example:8443",
		"https://xn--bcher-kva.example:8443", "/a%2Fb/%C3%BC/", "q=1+2&q=%26&flag", "top%20"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if got := u.Segments(); !reflect.DeepEqual(got, []string{"a/b", "ü", ""}) {
		t.Errorf("segments %q", got)
	}
	if got := u.Params(); !reflect.DeepEqual(got, []uri.Param{{"q", "1 2"}, {"q", "&"}, {"flag", ""}}) {
		t.Errorf("params %q", got)
	}
	for text, port := range map[string]int{"http://h": 80, "https://h": 443, "ftp://h": 21, "ftps://h": 990, "sftp://h": 22, "gopher://h": 70, "x://h": 0, "x://h:7": 7} {
		if got := parse(t, text).Port(); got != port {
			t.Errorf("%s has port %d, want %d", text, got, port)
		}
	}
}

func TestDeparturesFromTheStandard(t *testing.T) {
	for text, want := range map[string]string{
		"http://h/?a='b'&s=A%2bB~":             "http://h/?a='b'&s=A%2bB~",
		"http://h/caf\xe9?\xe9":                "http://h/caf%E9?%E9",
		"http://[fe80::1%eth0]/":               "http://[fe80::1%25eth0]/",
		"http://[fe80::1%2537]/":               "http://[fe80::1%2537]/",
		"FTPS://Bücher.example:990":            "ftps://xn--bcher-kva.example/",
		`sftp://HOST:022/a\b`:                  `sftp://host:22/a\b`,
		"gopher://0x7f.1:70":                   "gopher://127.0.0.1/",
		"http://localhost:4873/@scope/p":       "http://localhost:4873/@scope/p",
		"http://registry:4873/lodash@4.17.0/x": "http://registry:4873/lodash@4.17.0/x",
		"http://h:8080?mail=a@b.example":       "http://h:8080/?mail=a@b.example",
		"http://example.org:81/ann@home/x":     "http://example.org:81/ann@home/x",
	} {
		if got := parse(t, text).String(); got != want {
			t.Errorf("%q gives %s, want %s", text, got, want)
		}
	}
	if got := parse(t, "http://[fe80::1%2537]/").Address(); got != "[fe80::1%37]:80" {
		t.Errorf("the zoned address is %s", got)
	}
}

func TestErrorsNameThePartAndHideThePassword(t *testing.T) {
	for text, part := range map[string]string{
		"example.org/hunter2":                  "scheme",
		"ftp://u:12#hunter2@h/f":               "password",
		"ftp://u:hunter2/x@h/f":                "password",
		"ftp://u:12/hunter2@h/f":               "password",
		"ftp://u:p@hunter2/x@h/f":              "password",
		"https://u:hunter2?x@example.org/":     "password",
		`ftp://DOMAIN\u:hunter2@h/`:            "user",
		"http://u:hunter2@/":                   "host",
		"http://u:hunter2@a b/":                "host",
		"http://u:hunter2@1.2.3.256/":          "host",
		"http://fe80::1/hunter2":               "host",
		"http://u:hunter2@h:65536/":            "port",
		"http://" + strings.Repeat("ü", 3000):  "host",
		"x:" + strings.Repeat("a", 2<<20):      "length",
		"data:," + strings.Repeat("a", 64<<20): "length",
	} {
		_, err := uri.Parse(text)
		parseErr, ok := errors.AsType[*uri.Error](err)
		if !ok || parseErr.Part != part || !errors.Is(err, fs.ErrInvalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %#v, want an error in the %s", text, err, part)
		}
	}
}

// In quadratic time, these would outlast any test's timeout.
func TestLongestURLsParse(t *testing.T) {
	prefixes := []string{"http://h/", "file:///", "x:/", "http://", "http://h/?"}
	for _, unit := range []string{"a/", "../", "a/../", "%", "@", ":", "/", "\t", "é", "."} {
		for _, prefix := range testenv.Scale(prefixes[:1], prefixes) {
			text := prefix + strings.Repeat(unit, (uri.MaxLength-20)/len(unit)) + "z"
			if _, err := uri.Parse(text); err != nil && prefix != "http://" {
				t.Errorf("%s%s...: %v", prefix, unit, err)
			}
		}
	}
	parse(t, "data:,"+strings.Repeat("a", uri.MaxDataLength-10))
}

func TestCharsets(t *testing.T) {
	for charset, want := range map[uri.Charset]string{
		uri.UTF8:        "http://xn--tda/%C3%BC?%C3%A9#%C3%A9",
		uri.Latin1:      "http://xn--tda/%FC?%E9#%C3%A9",
		uri.Windows1252: "http://xn--tda/%FC?%E9#%C3%A9",
	} {
		u, err := uri.Parser{Charset: charset}.Parse("http://ü/ü?é#é")
		if err != nil || u.String() != want || charset.Decode(u.Segments()[0]) != "ü" {
			t.Errorf("%s: got %v, %v; want %s", charset, u, err, want)
		}
	}
	if u, err := (uri.Parser{Charset: uri.Windows1252}).Parse("http://h/€"); err != nil || u.Path() != "/%80" {
		t.Errorf("got %v, %v", u, err)
	}
	if _, err := (uri.Parser{Charset: uri.Latin1}).Parse("http://h/€"); err == nil || !strings.Contains(err.Error(), "latin-1 lacks") {
		t.Errorf("got %v", err)
	}
}

func TestDerivedURLsEscapeAndParseBack(t *testing.T) {
	u := parse(t, "http://old@h:81/a/?q#f")
	for want, got := range map[string]*uri.URL{
		"http://old@h:81/a/b%2Fc/100%25%20%3F/?q#f": u.Join("b/c", "100% ?", ""),
		"http://old@h:81/a/%252E%252E/x?q#f":        u.Join("..", "x"),
		"http://me%40x:p%3A%2F@h:81/a/?q#f":         u.WithUser("me@x", "p:/"),
		"http://h:81/a/?q#f":                        u.WithoutUser(),
		"http://old@h:81/a/?a%20b=1%2B%26&a=#f":     u.WithParams(uri.Param{Name: "a b", Value: "1+&"}, uri.Param{Name: "a"}),
		"http://old@h:81/a/#f":                      u.WithoutQuery(),
		"http://old@h:81/a/?q#a%20b%41":             u.WithFragment("a b%41"),
		"http://old@h:81/a/?q":                      u.WithoutFragment(),
	} {
		if *got != *parse(t, want) {
			t.Errorf("got %s (%#v), want %s", got, *got, want)
		}
	}
}

func TestRedacted(t *testing.T) {
	for text, want := range map[string]string{
		"ftp://ann:pw@h/a":             "ftp://ann:***@h/a",
		"ftp://ann@h/a#top":            "ftp://ann@h/a#top",
		"https://token@h/a":            "https://***@h/a",
		"https://h/a?sig=x&token&b2==": "https://h/a?sig=***&***&***",
		"https://h/#access_token=x":    "https://h/#access_token=***",
		"data:text/plain,secret":       "data:text/plain,***",
	} {
		if got := parse(t, text).Redacted(); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestIRIShowsOnlyVisibleCharacters(t *testing.T) {
	got := parse(t, "http://bücher.example/ü%20%2F%E9%E2%80%AE%C2%A0?é#日本").IRI()
	if want := "http://bücher.example/ü%20%2F%E9%E2%80%AE%C2%A0?é#日本"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestStdURLKeepsEveryEscape(t *testing.T) {
	for text, want := range map[string]string{
		"http://h/100%.txt":             "/100%25.txt",
		"http://h/a|b%2Fc":              "/a%7Cb%2Fc",
		"http://h/dir%2Fx/my file.txt":  "/dir%2Fx/my%20file.txt",
		"http://h/a%40b?z=1&a=x%2fy&'":  "/a%40b?z=1&a=x%2fy&'",
		"http://h//a[1]^{}`%41%zz?":     "//a[1]%5E%7B%7D%60%41%25zz?",
		"http://[fe80::1%25eth0]:81/#f": "/",
	} {
		u := parse(t, text)
		back, err := uri.FromStdURL(u.StdURL())
		if got := u.StdURL().RequestURI(); got != want || err != nil || back.Origin() != u.Origin() {
			t.Errorf("%s is sent as %s, want %s; back: %v, %v", text, got, want, back, err)
		}
	}
}

func TestURLFitsInJSON(t *testing.T) {
	var v struct{ Link uri.URL }
	if err := json.Unmarshal([]byte(`{"Link":"HTTP://h/a b"}`), &v); err != nil {
		t.Fatal(err)
	}
	if got, _ := json.Marshal(v); string(got) != `{"Link":"http://h/a%20b"}` {
		t.Errorf("got %s", got)
	}
}

func TestRelativeToIsShortest(t *testing.T) {
	base := parse(t, "http://www.example.org/index/pagina1?q")
	for _, want := range []string{"pagina2", "", "#f", "?r", "pagina1", ".", "/", "/x", "a/b", "./a:b", "//other/", "https://www.example.org/"} {
		u, _ := base.Resolve(want)
		if got := u.RelativeTo(base); got != want {
			t.Errorf("%s gives %q, want %q", u, got, want)
		}
	}
}

func TestResolvingTheRelativeFormReturnsTheURL(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	generate := func() *uri.URL {
		text := pick("http://h", "http://h", "http://u:p@h", "https://h:1", "file://", "x://h", "x:/b", "x:/.", "mailto:a")
		for range random.IntN(5) {
			text += "/" + pick("a", "b", "a:b", "", "C:", "%2F", "é", "..")
		}
		return parse(t, text+pick("", "", "?", "?q")+pick("", "", "#", "#f"))
	}
	for range 20000 {
		u, base := generate(), generate()
		reference := u.RelativeTo(base)
		if back, err := base.Resolve(reference); err != nil || back.String() != u.String() {
			t.Fatalf("%s relative to %s is %q, which gives %v, %v", u, base, reference, back, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("https://u:p@bücher.example:8443/a/../b c?q#f", "http://h/a/b", false)
	f.Add("..//C|/x", "file:///C:/a", true)
	f.Add("/.//a", "x:/b", false)
	f.Fuzz(func(t *testing.T, reference, baseText string, isStrict bool) {
		parser := uri.Parser{Strict: isStrict}
		base, _ := parser.Parse(baseText)
		u, err := parser.Resolve(base, reference)
		if err != nil {
			return
		}
		_, _, _ = u.Redacted(), u.IRI(), u.StdURL().String()
		again, err := parser.Parse(u.String())
		if parseErr, ok := errors.AsType[*uri.Error](err); ok && parseErr.Part == "password" {
			return // a relative reference can build what reads as a broken password
		}
		if err != nil || *again != *u {
			t.Fatalf("%q parses again as %v, %v", u, again, err)
		}
	})
}

func BenchmarkParseAndSerialise(b *testing.B) {
	for name, text := range map[string]string{
		"typical": "https://downloads.example.org/pub/releases/v1.2.3/tool-linux-amd64.tar.gz?mirror=eu&sig=a%2Fb#top",
		"untidy":  "HTTPS://Downloads.Example.org:443/pub/../releases/my tool.tar.gz",
	} {
		b.Run(name+"/uri", func(b *testing.B) {
			for b.Loop() {
				u, _ := uri.Parse(text)
				_ = u.String()
			}
		})
		b.Run(name+"/net-url", func(b *testing.B) {
			for b.Loop() {
				u, _ := url.Parse(text)
				_ = u.String()
			}
		})
	}
}

package cookiefile_test

import (
	"fmt"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/base/cookies"
	"github.com/fetch/fetch/internal/format/cookiefile"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

const file = "# Netscape HTTP Cookie File\n" +
	".example.org\tTRUE\t/\tFALSE\t0\tall\t1\n" +
	"#HttpOnly_example.org\tFALSE\t/a\tTRUE\t99999999999\tsecure\t2\n" +
	"example.org\tFALSE\t/\tFALSE\t1\texpired\t3\n"

func TestCookiesGoWhereTheFileSaysHoweverItWasSaved(t *testing.T) {
	for form, r := range testfile.Saved(file) {
		jar, _ := cookiejar.New(nil)
		if err := cookiefile.Load(r, jar); err != nil {
			t.Fatalf("%s: %v", form, err)
		}
		for address, want := range map[string]string{
			"https://example.org/a/b": "[secure=2 all=1]", "http://example.org/a": "[all=1]", "https://www.example.org/a": "[all=1]", "https://example.com/": "[]",
		} {
			u, _ := url.Parse(address)
			if got := fmt.Sprint(jar.Cookies(u)); got != want {
				t.Errorf("%s, %s: got %s; want %s", form, address, got, want)
			}
		}
	}
}

func TestErrorGivesTheLineNumberAndNotItsText(t *testing.T) {
	jar, _ := cookiejar.New(nil)
	if err := cookiefile.Load(strings.NewReader("\nsession=secret"), jar); err == nil || !strings.HasPrefix(err.Error(), "line 2 ") || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v", err)
	}
}

func TestLinesAsEachToolWritesThem(t *testing.T) {
	for line, want := range map[string]string{
		"localhost:8080\tFALSE\t/\tFALSE\t0\ta\t1":         "a=1",
		"localhost.local\tFALSE\t/\tFALSE\t\ta\t1":         "a=1",
		"localhost\tFALSE\t/\tFALSE\t0\ta":                 "a=",
		"localhost\tFALSE\t/\tFALSE\t\t\tbare":             "bare",
		"localhost\tFALSE\t/\tFALSE\t0\ta\t{\"b\": \"c\"}": `a={"b": "c"}`,
		"localhost  FALSE  /  FALSE  0  a  \"b c\"":        `a="b c"`,
	} {
		jar, _ := cookiejar.New(nil)
		err := cookiefile.Load(strings.NewReader(line), jar)
		header := http.Header{}
		cookies.Send(jar, &url.URL{Scheme: "http", Host: "localhost:8080", Path: "/"}, header)
		if err != nil || header.Get("Cookie") != want {
			t.Errorf("%q: got %q, %v", line, header.Get("Cookie"), err)
		}
	}
}

package cli

import (
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/cli/config"
)

func TestModes(t *testing.T) {
	for text, want := range map[string]fs.FileMode{
		"755": 0o755, "0600": 0o600, "+x": 0o750, "a+x": 0o751, "u+x,g-r": 0o700, "go=": 0o600, "=r": 0o440, "ug=rw,o=r": 0o664,
		"": 0, "888": 0, "1777": 0, "u+s": 0, "z+x": 0, "u+x,": 0, "rw-r--r--": 0,
	} {
		if got, ok := parseMode(text, 0o027); got != want || ok != (want != 0) {
			t.Errorf("%q gave %o, %t; want %o", text, got, ok, want)
		}
	}
}

func TestProtocolRules(t *testing.T) {
	for rules, want := range map[string]string{
		"=https": "https", "=HTTP,https": "http https", "https": "https", "-ftp": "http https", "-all,+ftp": "ftp", "+ftp": "ftp http https",
		"-all": "", "=htps": "", "=": "", "=-ftp": "",
	} {
		got, err := allowedSchemes(rules, []string{"ftp", "http", "https"})
		slices.Sort(got)
		if strings.Join(got, " ") != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v; want %q", rules, got, err, want)
		}
	}
}

func TestResolveValues(t *testing.T) {
	for value, want := range map[string]string{
		"Example.org:0443:192.0.2.1": "example.org:443 192.0.2.1", "*:80:[::1],192.0.2.1": "*:80 ::1", "bücher.example:80:::1": "xn--bcher-kva.example:80 ::1",
		"example.org:192.0.2.1": "", "example.org:443:other.org": "", ":443:192.0.2.1": "", "example.org:70000:192.0.2.1": "",
	} {
		var got string
		if name, addrs, err := parseResolve(value); err == nil {
			got = name + " " + addrs[0].String()
		}
		if got != want {
			t.Errorf("%q gave %q; want %q", value, got, want)
		}
	}
}

func TestAnUntrustedURLGetsNoLoginFromTheSettings(t *testing.T) {
	for untrusted, want := range map[bool]int{false: 2, true: 0} {
		a := newApp(Config{})
		a.flags.untrusted = untrusted
		a.registry, _ = a.build.newRegistry(a.flags)
		a.settings = settings{"path", config.File{Hosts: []*config.Host{{Name: "https://example.org", Settings: []config.Setting{{Key: "user", Values: []string{"a:b"}}}}}}}
		origins, err := originBuilder{a.flags, a.settings, a.registry, nil}.origins(t.Context())
		if err != nil || len(origins) != want {
			t.Errorf("untrusted is %t: got %v, %v", untrusted, origins, err)
		}
	}
}

func TestBinaryIsAnnouncedOnceAndFirst(t *testing.T) {
	var screen strings.Builder
	w := &binaryWarner{Writer: &screen, warn: func(string) { screen.WriteString("<warning>") }}
	for _, text := range []string{"é\t\x1b[1m\r\n", "\x1f\x8b", "\x00"} {
		_, _ = w.Write([]byte(text))
	}
	if want := "é\t\x1b[1m\r\n<warning>\x1f\x8b\x00"; screen.String() != want {
		t.Errorf("got %q", &screen)
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"u+x,go-r", "=https,-ftp", "a.org:443:[::1],1.2.3.4", "# c\nA: b\r\nC:d", "1.5d3h", "retires"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if bits, ok := parseMode(text, 0o022); ok && bits != bits.Perm() {
			t.Errorf("the mode is %o", bits)
		}
		if allowed, _ := allowedSchemes(text, []string{"ftp", "https"}); len(allowed) > 2 {
			t.Errorf("the schemes are %q", allowed)
		}
		if _, addrs, err := parseResolve(text); err == nil && len(addrs) == 0 {
			t.Error("a value of --resolve has no address")
		}
		if age, ok := parseAge(text); ok && age < 0 {
			t.Errorf("the age is %s", age)
		}
		if closest, _ := nearest(text, []string{"name"}); closest != "name" {
			t.Errorf("the nearest is %q", closest)
		}
		header := http.Header{}
		_ = addFields(header, strings.NewReader(text))
		for name, values := range header {
			if strings.ContainsAny(name+strings.Join(values, ""), "\r\n\x00") {
				t.Errorf("a field is %q: %q", name, values)
			}
		}
	})
}

func TestNoDefaultLoosensUntrusted(t *testing.T) {
	a := newApp(Config{})
	root := a.root()
	file, err := config.Read(strings.NewReader("insecure = true\nlegacy-tls = true\nallow-downgrade = true\ncert = 'mine.pem'\nmax-size = '100G'"))
	if err = errors.Join(err, root.ParseFlags([]string{"--untrusted"}), a.flags.setCommand(cmdGet), settings{"path", *file}.applyDefaults(a.flags)); err != nil {
		t.Fatal(err)
	}
	got, err := a.config(t.Context(), nil)
	if err != nil || got.TLS.InsecureSkipVerify || got.LegacyTLS || got.Policy.AllowDowngrade || got.Policy.MaxSize != 1<<30 {
		t.Errorf("got %+v, %v", got, err)
	}
}

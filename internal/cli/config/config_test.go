package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

const sample = `# Settings
retries = 1_0
Limit_Rate = "2M"

[hosts."https://a.org"]
header = [
  "A: b", # why
  'C: d\e',
]
[hosts]
"https://b.org" = {insecure = true}
`

func describe(text string) string {
	file, err := Read(strings.NewReader(text))
	if err != nil {
		return err.Error()
	}
	all := fmt.Sprint(file.Defaults)
	for _, host := range file.Hosts {
		all += fmt.Sprint(*host)
	}
	return all
}

func TestHoweverItIsSaved(t *testing.T) {
	const want = `[{retries 2 [10]} {limit-rate 3 [2M]}]{https://a.org 5 [{header 6 [A: b C: d\e]}]}{https://b.org 11 [{insecure 11 [true]}]}`
	wide := "\xff\xfe" + strings.Join(strings.Split(sample, ""), "\x00") + "\x00"
	for _, text := range []string{sample, "\ufeff" + sample, wide, strings.ReplaceAll(sample, "\n", "\r\n"), strings.ReplaceAll(sample, "\n", "\r"), strings.TrimSpace(sample)} {
		if got := describe(text); got != want {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestMistakesHaveTheirLineAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\nuser = ann:secret":                "line 2 is not TOML",
		"\n\ndir = \"C:\\Users\\secret\"":         "line 3 is not TOML",
		"a-b = 1\nA_B = 'secret'":                 `line 2: "a-b" is set on line 1 too`,
		"\n[hosts.example.org]":                   "line 2: the only tables",
		"[host.'https://a.org']":                  "line 1: the only tables",
		"[hosts.a]\nheader = {A = 'secret'}":      `line 2: write header = ["Name: value"]`,
		"\nuser = “secret”":                       "line 2 has a curly quote",
		"a\u00a0= 1":                              "line 1 has a curly quote, or a space",
		"[[hosts]]":                               "line 1: the only tables",
		"[hosts]\nheader = 'secret'":              "line 2: the only tables",
		"a = [['secret']]":                        "line 1: a value is",
		"#" + strings.Repeat("secret", MaxSize/5): "larger than the limit",
	} {
		if got := describe(text); !strings.HasPrefix(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%.40q gave %s; want %s", text, got, want)
		}
	}
}

func TestExpand(t *testing.T) {
	getenv := func(name string) string { return map[string]string{"A": "$B", "low": "x"}[name] }
	for text, want := range map[string]string{"$A-${A}b": "$B-$Bb", "${low}": "x", "pa$word$ $1 $Ab": "pa$word$ $1 $Ab", "$$A": "$A"} {
		if got, err := Expand(text, getenv); got != want || err != nil {
			t.Errorf("%q gave %q, %v; want %q", text, got, err, want)
		}
	}
	for _, text := range []string{"${A:-secret}", "$(cat secret)", "pa$SECRET"} {
		if _, err := Expand(text, getenv); err == nil || strings.Contains(strings.ToLower(err.Error()), "secret") {
			t.Errorf("%q gave %v", text, err)
		}
	}
	if _, err := Expand("Bearer $B", getenv); !errors.Is(err, ErrUnset) {
		t.Errorf("got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample)
	f.Add("hosts = {'a' = {b = [1, 2.5]}}\nc = '${D}$E'")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Read(strings.NewReader(text))
		if err != nil {
			return
		}
		for _, setting := range file.Defaults {
			if setting.Line < 1 || setting.Line > len(text) {
				t.Errorf("%q is on line %d", setting.Key, setting.Line)
			}
			if _, err := Expand(strings.Join(setting.Values, ""), strings.ToLower); errors.Is(err, ErrUnset) {
				t.Error(err)
			}
		}
	})
}

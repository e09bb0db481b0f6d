package uri_test

import (
	"encoding/json"
	"testing"

	"github.com/fetch/fetch/uri"
)

func throughJSON(t *testing.T, u *uri.URL) (loaded *uri.URL) {
	t.Helper()
	stored, err := json.Marshal(u)
	if err == nil {
		err = json.Unmarshal(stored, &loaded)
	}
	if err != nil {
		t.Fatalf("%s: %v", u, err)
	}
	return loaded
}

func TestAKeySurvivesJSON(t *testing.T) {
	for _, key := range []string{"", "plain", "May report.csv", "café", "a/../b", "a//b/", "100%", "%41", "a?b#c", "a\tb\n", "end "} {
		for _, scheme := range []string{"s3", "gs", "az", "hf", "lake"} {
			u, _ := uri.Parser{Literal: true}.Parse(scheme + "://bucket/" + key)
			loaded := throughJSON(t, u)
			if *loaded != *u {
				t.Errorf("%q came back as %q, with the segments %q", u, loaded, loaded.Segments())
			}
		}
	}
}

func TestAKeyThatJSONWouldChangeIsRefused(t *testing.T) {
	u, _ := uri.Parser{Literal: true}.Parse("s3://bucket/caf\xe9")
	if stored, err := json.Marshal(u); err == nil {
		t.Errorf("got %s", stored)
	}
}

func TestTheZeroURLSurvivesJSON(t *testing.T) {
	if got := throughJSON(t, &uri.URL{}); *got != (uri.URL{}) {
		t.Errorf("got %s", got)
	}
}

func TestOtherTextIsReadAsByParse(t *testing.T) {
	for _, text := range []string{"HTTPS://Example.org/a b/../c?x=1#y", "sftp://ann@host/a b", "file:///a b", "mailto:a@example.org", "custom://host/a b?x=1"} {
		want, _ := uri.Parse(text)
		var got uri.URL
		if err := got.UnmarshalText([]byte(text)); err != nil || got != *want || *throughJSON(t, want) != *want {
			t.Errorf("%s: got %s, %v", text, &got, err)
		}
	}
}

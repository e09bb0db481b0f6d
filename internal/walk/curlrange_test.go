package walk

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
)

func TestCurlRangesAreRefusedWithTheirSpelling(t *testing.T) {
	for glob, want := range map[string]string{
		"p[1-10].nc":               "{1..10}",
		"[08-11]":                  "{08..11}",
		"[001-100]":                "{001..100}",
		"[1-20:5]":                 "{1..20..5}",
		"[1-9:4]":                  "{1..9..4}",
		"[a-c][a-e:2]":             "{a..e..2}",
		"[1-99999999999999999999]": "{1..",
	} {
		err := validate([]string{glob})
		if !errors.Is(err, fs.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want %s", glob, err, want)
		}
	}
}

func TestClassesAreNoCurlRanges(t *testing.T) {
	err := validate([]string{"[0-9]", "[a-c]", "[0-9a-f]", "[a-zA-Z]", "[1-35-7]", "[!0-9]", `\[1-10\]`, "[[]1-10]", "{1,2}"})
	if err != nil {
		t.Error(err)
	}
}

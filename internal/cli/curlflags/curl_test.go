package curlflags

import (
	"strings"
	"testing"
)

func TestOnlyALineOfCurlsIsRefusedWhenRedirected(t *testing.T) {
	for text, blamed := range map[string]string{
		"-L a://b": "-L", "-qkL a://b": "-k", "--location a://b": "--location", "-C - a://b": "-C", "--retry=3 a://b": "--retry",
		"a://b": "", "-q a://b": "", "-nv -c --tries=3 a://b": "", "-4 a://b": "",
	} {
		line, _ := Translate(strings.Fields(text), own)
		err := line.CheckRedirected()
		if (err != nil) != (blamed != "") || err != nil && !strings.HasPrefix(err.Error(), "with "+blamed+",") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestCurlsFlagsAreInTheTable(t *testing.T) {
	for flag := range strings.FieldsSeq(curlOnly) {
		if _, known := rows()[flag]; !known {
			t.Errorf("%s has no row", flag)
		}
	}
}

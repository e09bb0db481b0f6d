package ftp

import (
	"bufio"
	"errors"
	"strings"
	"testing"

	"github.com/fetch/fetch/schemes"
)

func parseReply(text string) (reply, error) {
	return readReply(bufio.NewReader(strings.NewReader(text)))
}

var replies = map[string]reply{
	"220 Ready.\r\n": {220, "Ready."},
	"\r\n200\n":      {200, ""},
	"211-A\r\n 211 B\r\n150 C\r\n211 End\r\n": {211, "A \n 211 B\n150 C\nEnd"},
	"227 =127,0,0,1, 4, 1\r\n":                {227, "=127,0,0,1, 4, 1"},
}

func TestReadReply(t *testing.T) {
	for text, want := range replies {
		if got, err := parseReply(text); got != want {
			t.Errorf("%q: got %#v, %v", text, got, err)
		}
	}
	for text, want := range map[string]error{
		"HTTP/1.1 400 Bad Request\r\n":                errInvalidReply,
		"220-" + strings.Repeat("x\r\n", 2*maxReply):  schemes.ErrTooLarge,
		"220 " + strings.Repeat("x", maxReply-9) + "": nil,
	} {
		if _, err := parseReply(text); !errors.Is(err, want) {
			t.Errorf("%.20q: got %v; want %v", text, err, want)
		}
	}
}

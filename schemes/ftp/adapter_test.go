package ftp

import (
	"bufio"
	"net/textproto"
	"strings"
	"testing"
)

func TestOnlyUnusualRepliesAreRewrittenForTheLibrary(t *testing.T) {
	for _, c := range []struct{ verb, sent, want string }{
		{"", "220 Ready.\r\n", ""},
		{"USER", "331 Password?\r\n", ""},
		{"CWD", "550 No such folder.\r\n", ""},
		{"PWD", "257 \"/a b\" is current.\r\n", ""},
		{"EPSV", "229 Extended (|||1025|)\r\n", ""},
		{"PASV", "227 (1,2,3)\r\n", ""},
		{"RETR", "226 Done.\r\n", ""},
		{"RETR", "221 Goodbye.\r\n", ""},
		{"RNFR", "250 Odd.\r\n", ""},
		{"PASS", "202 Not needed.\r\n", "230 Not needed.\r\n"},
		{"CWD", "200 OK.\r\n", "250 OK.\r\n"},
		{"RETR", "250 Done.\r\n", "226 Done.\r\n"},
		{"SIZE", "213-Note\r\n213 12 bytes\r\n", "213 12\r\n"},
		{"PASV", "227 =127,0,0,1, 4, 1\r\n", "227 (127,0,0,1,4,1)\r\n"},
		{"FEAT", "211-Has\r\n211-pret\r\n211 End\r\n", "211-\r\n211- HAS\r\n211- PRET\r\n211  END\r\n"},
	} {
		if c.want == "" {
			c.want = c.sent
		}
		r, err := parseReply(c.sent)
		if got := r.forLibrary(c.verb).encode(); err != nil || got != c.want {
			t.Errorf("%s, %q: got %q, %v; want %q", c.verb, c.sent, got, err, c.want)
		}
	}
}

// FuzzReply checks that whatever the server sends, the library reads exactly one reply.
func FuzzReply(f *testing.F) {
	for text := range replies {
		for _, verb := range []string{"RETR", "FEAT", "PASV"} {
			f.Add(text, verb)
		}
	}
	f.Fuzz(func(t *testing.T, text, verb string) {
		r, err := parseReply(text)
		if err != nil {
			return
		}
		wire := r.forLibrary(verb).encode()
		library := textproto.NewReader(bufio.NewReader(strings.NewReader(wire)))
		code, _, err := library.ReadResponse(-1)
		rest, _ := library.R.Peek(1)
		isOneReply := err == nil && code/100 == r.code/100 && len(rest) == 0
		if !isOneReply || r.refusal(verb) == nil {
			t.Errorf("the library would get %q: %v", wire, err)
		}
	})
}

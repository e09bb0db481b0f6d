package mailto_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"io/fs"
	"net"
	"net/textproto"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/schemes/mailto"
	"github.com/fetch/fetch/uri"
)

// fussyServer offers STARTTLS and AUTH LOGIN, and notes the names and answers that it gets.
type fussyServer struct {
	postOffice
	refusedNames, prompts []string
	// refusal is a verb, and its reply to a client with a refused name.
	refusal string
}

func (f *fussyServer) serve(conn net.Conn) {
	defer conn.Close()
	text := textproto.NewConn(conn)
	refusedVerb, refusal, _ := strings.Cut(cmp.Or(f.refusal, "EHLO 504 Need a fully-qualified name"), " ")
	var name string
	for reply := "220 Hello"; text.PrintfLine("%s", reply) == nil; {
		line, err := text.ReadLine()
		if err != nil {
			return
		}
		reply = "250 OK"
		verb, argument, _ := strings.Cut(line, " ")
		switch verb {
		case "EHLO":
			name = argument
			f.note(name)
			reply = "250-Hello\r\n250-STARTTLS\r\n250 AUTH LOGIN"
		case "STARTTLS":
			_ = text.PrintfLine("220 Go ahead\r\n550 Slipped in before TLS")
			text = textproto.NewConn(tls.Server(conn, testcert.Get().Server()))
			_, _ = text.ReadLine()
			reply = "250-Hello\r\n250 AUTH LOGIN"
		case "AUTH":
			f.prompt(text)
			reply = "235 Welcome"
		case "DATA":
			_ = text.PrintfLine("354 Go ahead")
			_, _ = text.ReadDotBytes()
			f.note("DATA")
		}
		if verb == refusedVerb && slices.Contains(f.refusedNames, name) {
			reply = refusal
		}
	}
}

func (f *fussyServer) send(ctx context.Context, login string) error {
	to := mailto.Server{TLS: testcert.Get().Client(), Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go f.serve(far)
		return near, nil
	}}
	to.URL, _ = uri.Parse("smtp://" + login + "127.0.0.1")
	m, _ := parse("mailto:a@x.org")
	m.From = "me@x.org"
	return m.Send(ctx, to)
}

func (f *fussyServer) prompt(text *textproto.Conn) {
	for _, prompt := range f.prompts {
		_ = text.PrintfLine("334 %s", prompt)
		line, err := text.ReadLine()
		if err != nil {
			return
		}
		answer, _ := base64.StdEncoding.DecodeString(line)
		f.note(string(answer))
	}
}

func encoded(prompts ...string) []string {
	for i, prompt := range prompts {
		prompts[i] = base64.StdEncoding.EncodeToString([]byte(prompt))
	}
	return prompts
}

func TestSendToFussyServers(t *testing.T) {
	const usual = "[127.0.0.1] u p DATA"
	for name, c := range map[string]struct {
		refusedNames, prompts []string
		received              string
		err                   error
	}{
		"other words":           {prompts: encoded("User Name\x00", "Password\x00"), received: usual},
		"another language":      {prompts: encoded("Usuario:", "Clave del usuario:"), received: usual},
		"a passport":            {prompts: encoded("Passport ID:", "Password:"), received: usual},
		"empty prompts":         {prompts: []string{"", ""}, received: usual},
		"not in base64":         {prompts: []string{"Username:", "Password:"}, received: usual},
		"the user twice":        {prompts: encoded("Username:", "Username:", "Password:"), received: "[127.0.0.1] u u p DATA"},
		"the password first":    {prompts: encoded("Password:", "Login:"), received: "[127.0.0.1] p u DATA"},
		"the password twice":    {prompts: encoded("Username:", "Password:", "Password:"), received: "[127.0.0.1] u p", err: fs.ErrPermission},
		"no end of prompts":     {prompts: slices.Repeat(encoded("Username:"), 9), received: "[127.0.0.1] u u u", err: fs.ErrPermission},
		"no localhost":          {refusedNames: []string{"localhost"}, received: "[127.0.0.1] DATA"},
		"no address":            {refusedNames: []string{"localhost", "[127.0.0.1]"}, received: "[127.0.0.1] x.org DATA"},
		"nothing but localhost": {refusedNames: []string{"x.org", "[127.0.0.1]"}, received: "[127.0.0.1] x.org localhost DATA"},
	} {
		t.Run(name, func(t *testing.T) {
			server := &fussyServer{refusedNames: c.refusedNames, prompts: c.prompts}
			err := server.send(t.Context(), "u:p@")
			if received := strings.ReplaceAll(server.String(), "\n", " "); !errors.Is(err, c.err) || received != c.received {
				t.Errorf("got %v, and the server received %q", err, received)
			}
		})
	}
}

func TestTheNextNameFollowsARefusedOne(t *testing.T) {
	const sent, unsent = "[127.0.0.1]\nx.org\nDATA", "[127.0.0.1]"
	for refusal, received := range map[string]string{
		"EHLO 450 Not now":                                     sent,
		"MAIL 550 Invalid EHLO name":                           sent,
		"RCPT 554 5.7.1 <[127.0.0.1]>: Helo command rejected":  sent,
		"RCPT 450 4.7.1 Helo command rejected: Host not found": sent,
		"EHLO 421 Shutting down":                               unsent,
		"RCPT 550 No user othelo":                              unsent,
		"DATA 550 Bad HELO":                                    "[127.0.0.1]\nDATA",
	} {
		server := &fussyServer{refusedNames: []string{"[127.0.0.1]"}, refusal: refusal}
		err := server.send(t.Context(), "")
		if server.String() != received || (err == nil) != (received == sent) {
			t.Errorf("%s: got %v, and the server received %q", refusal, err, server)
		}
	}
}

func TestAnEchoedPasswordIsHidden(t *testing.T) {
	for _, echo := range append(encoded("hunter2", "\x00u\x00hunter2"), "hunter2") {
		for _, start := range []string{"535 Bad ", "Bad "} {
			server := &fussyServer{refusedNames: []string{"[127.0.0.1]"}, refusal: "AUTH " + start + echo}
			err := server.send(t.Context(), "u:hunter2@")
			if err == nil || strings.Contains(err.Error(), echo) || !strings.Contains(err.Error(), "Bad ***") {
				t.Errorf("got %v", err)
			}
		}
	}
}

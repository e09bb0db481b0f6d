package mailto_test

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes/mailto"
	"github.com/fetch/fetch/uri"
)

func parse(url string) (*mailto.Message, error) {
	u, err := uri.Parse(url)
	if err != nil {
		return nil, err
	}
	return mailto.Parse(u)
}

// readBack checks a message's form, and reads it with the standard library.
func readBack(t *testing.T, m *mailto.Message, columns int) *mail.Message {
	t.Helper()
	content, err := m.Compose()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.SplitSeq(string(content), "\r\n") {
		if len(line) > columns || strings.ContainsFunc(line, func(r rune) bool { return r > '~' || r < ' ' && r != '\t' }) {
			t.Errorf("the line %q is not short, plain ASCII", line)
		}
	}
	read, err := mail.ReadMessage(bytes.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return read
}

// fields returns what a reader sees, with the body under "body".
func fields(t *testing.T, m *mailto.Message) map[string]string {
	t.Helper()
	read := readBack(t, m, 78)
	body, _ := io.ReadAll(quotedprintable.NewReader(read.Body))
	got := map[string]string{"body": strings.TrimSuffix(string(body), "\r\n")}
	for name, values := range read.Header {
		if !slices.Contains([]string{"Date", "Mime-Version", "Content-Type", "Content-Transfer-Encoding"}, name) {
			got[strings.ToLower(name)], _ = new(mime.WordDecoder).DecodeHeader(strings.Join(values, "|"))
		}
	}
	return got
}

func TestRFC6068Examples(t *testing.T) {
	for _, c := range testenv.ConformanceJSON[struct {
		Input, Body string
		To          []string
		ToASCII     []string `json:"to_ascii"`
		Subject     string   `json:"subject_decoded"`
		Headers     map[string]string
		Failure     bool
	}](t, "rfc/rfc6068-6.json") {
		m, err := parse(c.Input)
		if (err != nil) != c.Failure {
			t.Errorf("%s: got %v", c.Input, err)
		}
		if err != nil {
			continue
		}
		got := fields(t, m)
		to, _ := mail.ParseAddressList(got["to"])
		want, err := mail.ParseAddressList(cmp.Or(strings.Join(c.ToASCII, ","), strings.Join(c.To, ",")))
		if err != nil || !reflect.DeepEqual(to, want) || got["body"] != c.Body {
			t.Errorf("%s: got %q", c.Input, got)
		}
		for name, value := range c.Headers {
			if got[name] != cmp.Or(c.Subject, value) && (name != "blat" || !slices.Contains(m.Ignored, name)) {
				t.Errorf("%s: %s is %q", c.Input, name, got[name])
			}
		}
	}
}

var long = strings.Repeat("Grüße aus Köln ", 20) + "!"

var links = map[string]map[string]string{
	"mailto:ann+tag@example.org?cc=bob+x@example.org&subject=C++&body=1+1;2": {"to": "ann+tag@example.org", "cc": "bob+x@example.org", "subject": "C++", "body": "1+1;2"},
	"mailto:a@x.org,b@x.org?to=c@x.org&Cc=d%40x.org%2Ce%40x.org&BCC=f@x.org&Subject=Re%3A%20x&In-Reply-To=%3Cid@x.org%3E&references=a@b%20c@d": {
		"to": "a@x.org, b@x.org, c@x.org", "cc": "d@x.org, e@x.org", "bcc": "f@x.org", "subject": "Re: x", "in-reply-to": "<id@x.org>", "references": "<a@b> <c@d>", "body": "",
	},
	"mailto:?body=one%0Atwo%0D%0Athree&subject=R%26D":          {"subject": "R&D", "body": "one\r\ntwo\r\nthree"},
	"mailto:?subject=a%0D%0ABcc:%20eve@x.org":                  {"subject": "a Bcc: eve@x.org", "body": ""},
	"mailto:a@bücher.example?subject=Grüße&body=caf%C3%A9":     {"to": "a@xn--bcher-kva.example", "subject": "Grüße", "body": "café"},
	"mailto:?subject=" + long + "&body=" + long:                {"subject": long, "body": long},
	"mailto:?From=eve@x.org&Content-Type=a/b&attach=/etc/x&q=": {"body": ""},
}

func TestLinksComposeAndLeadBack(t *testing.T) {
	for link, want := range links {
		m, err := parse(link)
		if err != nil {
			t.Fatal(err)
		}
		u, err := m.URL()
		if err != nil {
			t.Fatal(err)
		}
		again, _ := mailto.Parse(u)
		for _, m := range []*mailto.Message{m, again} {
			if got := fields(t, m); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %q", link, got)
			}
		}
	}
}

func TestFieldsThatALinkMayNotSetAreReported(t *testing.T) {
	m, err := parse("mailto:?From=eve@x.org&attach=/etc/x&body=http://example.org/?a=1&q=2")
	if err != nil || m.Body != "http://example.org/?a=1" || !slices.Equal(m.Ignored, []string{"From", "attach", "q"}) {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestBadLinks(t *testing.T) {
	for _, link := range []string{"mailto:ann", "mailto://ann@x.org", "mailto:a@x.org%0D%0ABcc:b@x.org", "mailto:é@x.org", "mailto:?body=%E9"} {
		if _, err := parse(link); !errors.Is(err, fs.ErrInvalid) {
			t.Errorf("%s: got %v", link, err)
		}
	}
}

func TestAttachmentsReadBack(t *testing.T) {
	want := mailto.Attachment{Name: strings.Repeat("Grüße ", 10) + ".pdf", Content: testfile.Random(1, 5000)}
	read := readBack(t, &mailto.Message{From: "Zoë <zoe@example.org>", Body: "hi", Attachments: []mailto.Attachment{want}}, 78)
	if from, err := read.Header.AddressList("From"); err != nil || from[0].Name != "Zoë" || !strings.HasSuffix(read.Header.Get("Message-Id"), "@example.org>") {
		t.Errorf("got %q, %v", read.Header, err)
	}
	_, params, _ := mime.ParseMediaType(read.Header.Get("Content-Type"))
	parts := multipart.NewReader(read.Body, params["boundary"])
	_, _ = parts.NextPart()
	part, err := parts.NextPart()
	if err != nil {
		t.Fatal(err)
	}
	content, _ := io.ReadAll(base64.NewDecoder(base64.StdEncoding, part))
	if part.FileName() != want.Name || part.Header.Get("Content-Type") != "application/pdf" || !bytes.Equal(content, want.Content) {
		t.Errorf("got %q, and %d bytes", part.Header, len(content))
	}
}

func FuzzCompose(f *testing.F) {
	for link := range links {
		f.Add(strings.TrimPrefix(link, "mailto:"))
	}
	f.Fuzz(func(t *testing.T, text string) {
		m, err := parse("mailto:" + text)
		if err == nil {
			_, err = m.Compose()
		}
		if err != nil {
			return
		}
		// An address or a message id cannot be folded.
		for name, values := range readBack(t, m, 998).Header {
			if len(values) > 1 || !slices.Contains(strings.Fields("To Cc Bcc Subject In-Reply-To References Date Mime-Version Content-Type Content-Transfer-Encoding"), name) {
				t.Errorf("the link set %s: %q", name, values)
			}
		}
	})
}

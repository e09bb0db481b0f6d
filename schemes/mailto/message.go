package mailto

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/uri"
)

// Message is a mail message. A URL can set only the fields from To to References.
type Message struct {
	// To, Cc and Bcc hold addresses such as "ann@example.org" or
	// "Ann <ann@example.org>".
	To, Cc, Bcc []string

	// Subject and Body are UTF-8. Line breaks in Subject become spaces.
	Subject, Body string

	// InReplyTo and References hold message ids, separated by spaces.
	InReplyTo, References string

	// From is the sender's address. A draft may have none.
	From string

	// Date is when the message was written. The zero value means now.
	Date time.Time

	Attachments []Attachment

	// Ignored names the fields of a URL that were left out: those that a link
	// must not set, such as From and attach, and unknown ones.
	Ignored []string
}

// Attachment is a file in a message.
type Attachment struct {
	Name string

	// MediaType, if empty, follows from Name.
	MediaType string

	Content []byte
}

// Parse reads a mailto URL. Any error matches [io/fs.ErrInvalid].
func Parse(u *uri.URL) (*Message, error) {
	if u.Scheme() != "mailto" || !u.Opaque() {
		return nil, fault.Invalid("write a mailto URL without slashes, as in mailto:ann@example.org")
	}
	if u.HasFragment() {
		whole := strings.ReplaceAll(u.String(), "#", "%23")
		return nil, fault.Invalid(`a "#" would cut the message short; write it as %%23, as in %.200s`, whole)
	}
	m := new(Message)
	var body []string
	for _, field := range append([]uri.Param{{Name: "to", Value: uri.Unescape(u.Path())}}, u.Params()...) {
		var err error
		switch name := strings.ToLower(field.Name); name {
		case "to":
			m.To, err = appendAddresses(m.To, name, field.Value)
		case "cc":
			m.Cc, err = appendAddresses(m.Cc, name, field.Value)
		case "bcc":
			m.Bcc, err = appendAddresses(m.Bcc, name, field.Value)
		case "body":
			body = append(body, field.Value)
		case "subject":
			m.setOnce(&m.Subject, field)
		case "in-reply-to":
			m.setOnce(&m.InReplyTo, field)
		case "references":
			m.setOnce(&m.References, field)
		default:
			m.Ignored = append(m.Ignored, field.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	m.Body = strings.Join(body, "\r\n")
	return m, m.checkText()
}

func (m *Message) setOnce(value *string, field uri.Param) {
	if *value != "" {
		m.Ignored = append(m.Ignored, "a second "+field.Name)
		return
	}
	*value = oneLine(field.Value)
}

func (m *Message) checkText() error {
	if !utf8.ValidString(m.Subject) || !utf8.ValidString(m.Body) {
		return fault.Invalid("the subject and body must be UTF-8; in a URL, write é as %%C3%%A9")
	}
	return nil
}

// URL returns the mailto URL of the fields that one can hold.
func (m *Message) URL() (*uri.URL, error) {
	to, err := parseAll("to", m.To)
	if err != nil {
		return nil, err
	}
	var path []string
	for _, a := range to {
		path = append(path, uri.Escape(a.local)+"@"+uri.Escape(a.domain))
	}
	u, err := uri.Parse("mailto:" + strings.Join(path, ","))
	if err != nil {
		return nil, err
	}
	var fields []uri.Param
	for _, field := range []uri.Param{
		{Name: "cc", Value: strings.Join(m.Cc, ",")},
		{Name: "bcc", Value: strings.Join(m.Bcc, ",")},
		{Name: "subject", Value: oneLine(m.Subject)},
		{Name: "in-reply-to", Value: oneLine(m.InReplyTo)},
		{Name: "references", Value: oneLine(m.References)},
		{Name: "body", Value: withCRLF(m.Body)},
	} {
		if field.Value != "" {
			fields = append(fields, field)
		}
	}
	u = u.WithParams(fields...)
	if _, err := Parse(u); err != nil {
		return nil, err
	}
	return u, nil
}

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f }), " ")
}

func withCRLF(text string) string {
	return strings.NewReplacer("\r\n", "\r\n", "\r", "\r\n", "\n", "\r\n").Replace(text)
}

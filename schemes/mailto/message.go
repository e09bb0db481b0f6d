package mailto

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/emersion/go-message"
	"github.com/emersion/go-message/mail"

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

// Compose returns the message as message/rfc822: ASCII headers folded to 78
// columns, a UTF-8 body, and CRLF line ends. It is a draft, so it keeps Bcc.
func (m *Message) Compose() ([]byte, error) {
	header, err := m.header()
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if len(m.Attachments) == 0 {
		err = m.writeText(header, func(h message.Header) (*message.Writer, error) { return message.CreateWriter(&out, h) })
	} else {
		err = m.writeMixed(&out, header)
	}
	return out.Bytes(), err
}

// header adds the fields from last to first, as go-message writes them in reverse.
func (m *Message) header() (message.Header, error) {
	var header mail.Header
	if err := m.checkText(); err != nil {
		return header.Header, err
	}
	for _, field := range [][2]string{{"References", m.References}, {"In-Reply-To", m.InReplyTo}} {
		words, err := idWords(field[0], field[1])
		if err != nil {
			return header.Header, err
		}
		addFolded(&header.Header, field[0], words)
	}
	addFolded(&header.Header, "Subject", subjectWords(m.Subject))
	for _, field := range []struct {
		name   string
		values []string
	}{{"Bcc", m.Bcc}, {"Cc", m.Cc}, {"To", m.To}, {"From", []string{m.From}}} {
		list, err := parseAll(field.name, field.values)
		if err != nil {
			return header.Header, err
		}
		addFolded(&header.Header, field.name, addressWords(list))
	}
	header.SetDate(cmp.Or(m.Date, time.Now()))
	if m.From == "" {
		return header.Header, nil
	}
	sender, err := m.sender()
	if err == nil {
		// Left to itself, go-message would reveal this machine's name.
		err = header.GenerateMessageIDWithHostname(sender.domain)
	}
	return header.Header, err
}

func (m *Message) sender() (address, error) {
	list, err := parseAll("From", []string{m.From})
	if len(list) != 1 {
		return address{}, cmp.Or(err, fault.Invalid("From must be one address"))
	}
	return list[0], nil
}

type createPart func(message.Header) (*message.Writer, error)

func (m *Message) writeText(header message.Header, create createPart) error {
	body := withCRLF(m.Body)
	if body != "" && !strings.HasSuffix(body, "\r\n") {
		body += "\r\n"
	}
	header.Set("Content-Transfer-Encoding", "quoted-printable")
	header.SetContentType("text/plain", map[string]string{"charset": "utf-8"})
	return writePart(create, header, []byte(body))
}

func (m *Message) writeMixed(out io.Writer, header message.Header) error {
	header.SetContentType("multipart/mixed", nil)
	mixed, err := message.CreateWriter(out, header)
	if err != nil {
		return err
	}
	if err := m.writeText(message.Header{}, mixed.CreatePart); err != nil {
		return err
	}
	for _, a := range m.Attachments {
		mediaType, _, err := mime.ParseMediaType(cmp.Or(a.MediaType, mime.TypeByExtension(path.Ext(a.Name))))
		// These two families may not be sent in base64.
		isUsable := err == nil && !strings.HasPrefix(mediaType, "multipart/") && !strings.HasPrefix(mediaType, "message/")
		if !isUsable {
			mediaType = "application/octet-stream"
		}
		var header message.Header
		header.Set("Content-Transfer-Encoding", "base64")
		addFolded(&header, "Content-Disposition", dispositionWords(oneLine(a.Name)))
		header.Set("Content-Type", mediaType)
		if err := writePart(mixed.CreatePart, header, a.Content); err != nil {
			return err
		}
	}
	return mixed.Close()
}

func writePart(create createPart, header message.Header, content []byte) error {
	part, err := create(header)
	if err != nil {
		return err
	}
	if _, err := part.Write(content); err != nil {
		return err
	}
	return part.Close() // the last line waits for Close
}

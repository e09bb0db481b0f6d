package mailto

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"path"
	"strings"
	"time"

	"github.com/emersion/go-message"
	"github.com/emersion/go-message/mail"

	"github.com/fetch/fetch/internal/base/fault"
)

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

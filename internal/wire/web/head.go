package web

import (
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// position is where in a reply the next byte falls.
type position int

const (
	inBody position = iota
	inVersion
	atStatus
	inReason
	atLine
	inName
	inValue
)

// headMender overwrites the bytes of a reply's header for which net/http would
// refuse the whole reply. A field so mended has a name that means nothing, or a
// value that no longer parses. A misspelt field that says where the body ends is
// spoilt instead: to obey it or to drop it would be a guess.
type headMender struct {
	at position
	// interim says that the status is 1xx, so another header follows this one.
	interim bool
	// name has the start of this field's name, without the bytes that made it odd.
	name []byte
	odd  bool
}

var framingFields = []string{"Content-Length", "Transfer-Encoding"}

// maxName is longer than any of framingFields.
const maxName = 32

func (m *headMender) mend(bytes []byte) {
	for i := 0; i < len(bytes) && m.at != inBody; i++ {
		bytes[i] = m.step(bytes[i])
	}
}

func (m *headMender) step(b byte) byte {
	if b == '\n' {
		m.endLine()
		return b
	}
	switch m.at {
	case inVersion:
		if b == ' ' {
			m.at = atStatus
		}
	case atStatus:
		m.interim = b == '1'
		m.at = inReason
	case atLine:
		return m.startLine(b)
	case inName:
		return m.stepName(b)
	case inValue:
		if isControl(b) {
			return '?'
		}
	}
	return b
}

func (m *headMender) endLine() {
	switch {
	case m.at != atLine:
		m.at = atLine
	case m.interim:
		m.at = inVersion
	default:
		m.at = inBody
	}
}

func (m *headMender) startLine(b byte) byte {
	switch b {
	case '\r':
		return b
	case ' ', '\t': // a folded value
		m.at = inValue
		return b
	}
	m.at, m.name, m.odd = inName, m.name[:0], false
	return m.nameByte(b)
}

func (m *headMender) stepName(b byte) byte {
	switch {
	case !httpguts.IsTokenRune(rune(b)) && (m.odd || b != ':') && m.namesFraming():
		m.at = inValue
		return 0
	case b == ':' || b == '\r': // a line with no colon becomes an empty field
		m.at = inValue
		return ':'
	}
	return m.nameByte(b)
}

func (m *headMender) namesFraming() bool {
	return slices.ContainsFunc(framingFields, func(field string) bool { return strings.EqualFold(field, string(m.name)) })
}

func (m *headMender) nameByte(b byte) byte {
	if !httpguts.IsTokenRune(rune(b)) {
		m.odd = true
		return '_'
	}
	if len(m.name) < maxName {
		m.name = append(m.name, b)
	}
	return b
}

func isControl(b byte) bool { return b < ' ' && b != '\t' && b != '\r' || b == 0x7f }

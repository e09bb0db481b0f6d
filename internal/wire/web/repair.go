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

// headerRepairer overwrites the bytes of a response's header for which net/http would refuse the whole response. A
// repaired field has a name that means nothing, or a value that no longer parses. A misspelt Content-Length or
// Transfer-Encoding is made invalid instead, so that the response fails: to obey it or to drop it would be a
// guess.
type headerRepairer struct {
	at position
	// interim says that the status is 1xx, so another header follows this one.
	interim bool
	// name is the start of this field's name, without its invalid bytes. hasInvalid says that it had any.
	name       []byte
	hasInvalid bool
}

var framingFields = []string{"Content-Length", "Transfer-Encoding"}

// maxName is longer than any of framingFields.
const maxName = 32

// repair changes the next bytes of a response in place.
func (r *headerRepairer) repair(bytes []byte) {
	for i := 0; i < len(bytes) && r.at != inBody; i++ {
		if isPlainValue := r.at == inValue && bytes[i] >= ' ' && bytes[i] != 0x7f; !isPlainValue {
			bytes[i] = r.step(bytes[i])
		}
	}
}

// step takes the next byte, and returns the one to put in its place.
func (r *headerRepairer) step(b byte) byte {
	if b == '\n' {
		r.endLine()
		return b
	}
	switch r.at {
	case inVersion:
		if b == ' ' {
			r.at = atStatus
		}
	case atStatus:
		r.interim = b == '1'
		r.at = inReason
	case atLine:
		return r.startLine(b)
	case inName:
		return r.stepName(b)
	case inValue:
		if isControl(b) {
			return '?'
		}
	}
	return b
}

func (r *headerRepairer) endLine() {
	switch {
	case r.at != atLine:
		r.at = atLine
	case r.interim:
		r.at = inVersion
	default:
		r.at = inBody
	}
}

func (r *headerRepairer) startLine(b byte) byte {
	switch b {
	case '\r':
		return b
	case ' ', '\t': // a folded value
		r.at = inValue
		return b
	}
	r.at, r.name, r.hasInvalid = inName, r.name[:0], false
	return r.nameByte(b)
}

// stepName is step within a field's name.
func (r *headerRepairer) stepName(b byte) byte {
	isMisspelt := !httpguts.IsTokenRune(rune(b)) && (r.hasInvalid || b != ':')
	switch {
	case isMisspelt && r.namesFraming():
		r.at = inValue
		return 0
	case b == ':' || b == '\r': // a line with no colon becomes an empty field
		r.at = inValue
		return ':'
	}
	return r.nameByte(b)
}

func (r *headerRepairer) namesFraming() bool {
	return slices.ContainsFunc(framingFields, func(field string) bool { return strings.EqualFold(field, string(r.name)) })
}

func (r *headerRepairer) nameByte(b byte) byte {
	if !httpguts.IsTokenRune(rune(b)) {
		r.hasInvalid = true
		return '_'
	}
	if len(r.name) < maxName {
		r.name = append(r.name, b)
	}
	return b
}

func isControl(b byte) bool { return b < ' ' && b != '\t' && b != '\r' || b == 0x7f }

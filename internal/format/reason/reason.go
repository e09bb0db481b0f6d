// Package reason finds a server's explanation of an error in the body of its reply.
//
// It assumes nothing about the body, which may be cut short. Its result is not yet safe for a terminal.
package reason

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"mime"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// MaxLength is the most bytes of a reason that are shown.
const MaxLength = 200

// Of returns the whole reason, or nothing.
func Of(body []byte, mediaType string) string {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	kind, _, _ := mime.ParseMediaType(mediaType)
	isXML := strings.Contains(kind, "xml") && !strings.Contains(kind, "html")
	isText := kind == "" || strings.HasPrefix(kind, "text/") || strings.Contains(kind, "json")
	switch {
	case len(body) == 0, bytes.IndexByte(body, 0) >= 0:
		return ""
	case body[0] == '{' || json.Valid(body):
		return inJSON(body, maxDepth)
	case body[0] == '<' && isXML:
		return inXML(body)
	case body[0] == '<':
		return inPage(body)
	case isText:
		return string(body)
	}
	return ""
}

// Shorten makes one short line. It cuts between words where it can, so that no part of a secret escapes masking.
func Shorten(reason string) string {
	line := strings.Join(strings.Fields(reason), " ")
	if len(line) <= MaxLength {
		return strings.TrimSuffix(line, ".")
	}
	end := strings.LastIndexByte(line[:MaxLength], ' ')
	if end < MaxLength/2 { // as in a script without spaces
		end = MaxLength
	}
	return strings.ToValidUTF8(line[:end], "") + "..."
}

// messageKeys are in the order of how much they usually say.
var messageKeys = []string{"message", "detail", "error_description", "errormessage", "description", "msg", "error", "errors", "reason", "title"}

const maxDepth = 4

func inJSON(value json.RawMessage, depth int) string {
	var text string
	var list []json.RawMessage
	var object map[string]json.RawMessage
	switch {
	case depth == 0, json.Unmarshal(value, &text) == nil:
		return text
	case json.Unmarshal(value, &list) == nil && len(list) > 0:
		return inJSON(list[0], depth-1)
	case json.Unmarshal(value, &object) != nil:
		return ""
	}
	members := map[string]json.RawMessage{}
	for key, member := range object {
		members[strings.ToLower(key)] = member
	}
	for _, key := range messageKeys {
		if text := inJSON(members[key], depth-1); text != "" {
			return text
		}
	}
	return ""
}

// inXML reads only the code and the message, since the rest may quote a signed request.
func inXML(body []byte) string {
	var fields struct {
		Code, Message string
		DAVMessage    string `xml:"message"`
	}
	_ = xml.Unmarshal(body, &fields)                                                        // the status stands without it
	message, _, _ := strings.Cut(strings.TrimSpace(fields.Message+fields.DAVMessage), "\n") // Azure adds an id and the time
	return strings.Trim(fields.Code+": "+message, ": ")
}

// inPage takes the title, the first heading and the paragraph after it, leaving out what is said twice.
func inPage(body []byte) string {
	var parts []string
	var wanted atom.Atom
	var text strings.Builder
	next := []atom.Atom{atom.Title, atom.H1, atom.H2, atom.P}
	for tokens := html.NewTokenizer(bytes.NewReader(body)); len(next) > 0; {
		kind := tokens.Next()
		token := tokens.Token()
		opensWanted := kind == html.StartTagToken && wanted == 0 && slices.Contains(next, token.DataAtom)
		closesWanted := kind == html.EndTagToken && wanted != 0 && token.DataAtom == wanted
		switch {
		case kind == html.ErrorToken:
			next = nil
		case opensWanted:
			wanted = token.DataAtom
		case kind == html.TextToken && wanted != 0:
			text.WriteString(token.Data)
		case closesWanted:
			part := strings.TrimSpace(text.String())
			if !strings.Contains(strings.Join(parts, " "), part) {
				parts = append(parts, part)
			}
			next, wanted = next[slices.Index(next, wanted)+1:], 0
			text.Reset()
		}
	}
	return strings.Join(parts, ": ")
}

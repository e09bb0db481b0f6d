package sftp

import (
	"errors"
	"strings"
)

const blanks = " \t\r\n\f"

// formerNames maps the keywords that ssh has renamed to their present names.
var formerNames = map[string]string{
	"pubkeyacceptedkeytypes":          "pubkeyacceptedalgorithms",
	"challengeresponseauthentication": "kbdinteractiveauthentication",
	"identityfile2":                   "identityfile",
}

// configLine is a keyword and its arguments.
type configLine struct {
	// keyword is in lower case, and empty for a blank line or a comment.
	keyword string
	// text is the arguments as they were written.
	text   string
	words  []string
	origin string
}

func (l configLine) is(keyword string) bool { return strings.EqualFold(l.keyword, keyword) }

func (l configLine) value() string {
	if len(l.words) == 0 {
		return ""
	}
	return l.words[0]
}

func parseLine(text string) (l configLine, err error) {
	text = strings.Trim(text, blanks)
	if text == "" || text[0] == '#' {
		return configLine{}, nil
	}
	end := strings.IndexAny(text+" ", blanks+"=")
	l.keyword = strings.ToLower(strings.Trim(text[:end], `"`))
	if present, renamed := formerNames[l.keyword]; renamed {
		l.keyword = present
	}
	l.text = strings.TrimLeft(text[end:], blanks+"=")
	l.words, err = splitWords(l.text)
	return l, err
}

// splitWords splits a line's arguments, heeding quotes and backslashes. A word that starts with "#" ends the line.
func splitWords(text string) (words []string, err error) {
	for {
		text = strings.TrimLeft(text, " \t")
		if text == "" || text[0] == '#' {
			return words, nil
		}
		var word string
		word, text, err = cutWord(text)
		if err != nil {
			return nil, err
		}
		words = append(words, word)
	}
}

// cutWord returns the first word of text, unquoted, and what follows it.
func cutWord(text string) (word, rest string, err error) {
	var plain strings.Builder
	var quote byte
	for i := 0; i < len(text); i++ {
		c := text[i]
		isEscape := c == '\\' && i+1 < len(text) && canBeEscaped(text[i+1], quote != 0)
		switch {
		case isEscape:
			i++
			plain.WriteByte(text[i])
		case quote == 0 && (c == ' ' || c == '\t'):
			return plain.String(), text[i:], nil
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			plain.WriteByte(c)
		}
	}
	if quote != 0 {
		return "", "", errors.New("a quote is not closed")
	}
	return plain.String(), "", nil
}

// canBeEscaped reports whether a backslash before c is an escape. Before other characters it is kept, as a Windows
// path needs.
func canBeEscaped(c byte, quoted bool) bool {
	return c == '"' || c == '\'' || c == '\\' || c == ' ' && !quoted
}

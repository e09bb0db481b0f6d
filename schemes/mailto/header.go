package mailto

import (
	"encoding/base64"
	"fmt"
	"mime"
	"net/mail"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/emersion/go-message"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/quoted"
	"github.com/fetch/fetch/uri"
)

const (
	// RFC 2047 allows a line with encoded words 76 columns.
	lineLength = 76
	// A word this long fits on a line after "Subject: ".
	longestWord = 66
	// This many bytes make an encoded word of 64 characters.
	bytesPerWord = 39
	// RFC 5322 allows a line 998 characters.
	longestID = 900
)

// addFolded adds a field, folded between its words. go-message folds encoded
// words only near column 998.
func addFolded(header *message.Header, name string, words []string) {
	if len(words) == 0 {
		return
	}
	field, column := []byte(name+":"), len(name)+1
	for i, word := range words {
		if i > 0 && column+1+len(word) > lineLength {
			field, column = append(field, "\r\n"...), 0
		}
		field = append(append(field, ' '), word...)
		column += 1 + len(word)
	}
	header.AddRaw(append(field, "\r\n"...))
}

// subjectWords passes plain text through, with any encoded words that it has.
func subjectWords(subject string) []string {
	if subject = strings.TrimSpace(oneLine(subject)); subject == "" {
		return nil
	}
	if words, ok := plainWords(subject); ok {
		return words
	}
	if decoded, err := new(mime.WordDecoder).DecodeHeader(subject); err == nil {
		subject = oneLine(decoded)
	}
	return encodedWords(subject)
}

func plainWords(text string) ([]string, bool) {
	words := strings.Split(text, " ")
	return words, isPlain(text) && !slices.ContainsFunc(words, func(w string) bool { return w == "" || len(w) > longestWord })
}

func encodedWords(text string) (words []string) {
	for text != "" {
		end := min(len(text), bytesPerWord)
		splitsRune := func() bool { return end < len(text) && !utf8.RuneStart(text[end]) }
		for splitsRune() && end > bytesPerWord-utf8.UTFMax {
			end--
		}
		words = append(words, "=?utf-8?b?"+base64.StdEncoding.EncodeToString([]byte(text[:end]))+"?=")
		text = text[end:]
	}
	return words
}

func addressWords(list []address) (words []string) {
	for i, a := range list {
		spec := a.spec()
		if a.name != "" {
			name, ok := plainWords(quoted.String(a.name))
			if !ok {
				name = encodedWords(a.name)
			}
			words, spec = append(words, name...), "<"+spec+">"
		}
		if i < len(list)-1 {
			spec += ","
		}
		words = append(words, spec)
	}
	return words
}

func idWords(field, ids string) ([]string, error) {
	words := strings.Fields(strings.ReplaceAll(oneLine(ids), "><", "> <"))
	for i, id := range words {
		if id = strings.Trim(id, "<>,"); !isPlain(id) || len(id) > longestID {
			return nil, fault.Invalid("%s: a message id is ASCII, and at most %d characters long", field, longestID)
		}
		words[i] = "<" + id + ">"
	}
	return words, nil
}

// dispositionWords names an attachment by RFC 2231, in parts that fit a line.
func dispositionWords(name string) []string {
	const partLength = 54
	if isPlain(name) && len(name) <= partLength {
		return []string{"attachment;", "filename=" + quoted.String(name)}
	}
	words, part := []string{"attachment;"}, "utf-8''"
	for _, r := range name {
		escaped := uri.Escape(string(r))
		if len(part)+len(escaped) > partLength {
			words, part = append(words, fmt.Sprintf("filename*%d*=%s;", len(words)-1, part)), ""
		}
		part += escaped
	}
	return append(words, fmt.Sprintf("filename*%d*=%s", len(words)-1, part))
}

func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

const maxAddress = 254 // RFC 5321

// address is a checked mailbox. Its local part is quoted where it must be, and
// its domain is in ASCII.
type address struct {
	name, local, domain string
}

func (a address) spec() string { return a.local + "@" + a.domain }

func (a address) String() string {
	if a.name == "" {
		return a.spec()
	}
	return quoted.String(a.name) + " <" + a.spec() + ">"
}

func appendAddresses(list []string, field, text string) ([]string, error) {
	parsed, err := parseAll(field, []string{text})
	for _, a := range parsed {
		list = append(list, a.String())
	}
	return list, err
}

// parseAll reads a field's values, each of which may list several addresses.
func parseAll(field string, values []string) (all []address, err error) {
	for _, value := range values {
		if strings.Trim(value, " ,") == "" {
			continue
		}
		list, err := mail.ParseAddressList(value)
		if err != nil || oneLine(value) != value {
			return nil, fault.Invalid("%s: expected addresses such as ann@example.org, separated by commas", field)
		}
		for _, parsed := range list {
			a, problem := checkAddress(parsed)
			if problem != "" {
				return nil, fault.Invalid("%s: %s", field, problem)
			}
			all = append(all, a)
		}
	}
	return all, nil
}

func checkAddress(parsed *mail.Address) (a address, problem string) {
	spec := strings.Trim((&mail.Address{Address: parsed.Address}).String(), "<>")
	at := strings.LastIndex(spec, "@")
	a = address{name: oneLine(parsed.Name), local: spec[:at], domain: spec[at+1:]}
	if !strings.HasPrefix(a.domain, "[") {
		host, err := uri.Parse("http://" + uri.Escape(a.domain))
		if err != nil || strings.Trim(host.Host(), "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
			return a, `an address has an invalid domain; in a URL, join the fields with "&"`
		}
		a.domain = host.Host()
	}
	switch {
	case !isPlain(a.local):
		return a, `before its "@", an address can hold only ASCII`
	case len(a.spec()) > maxAddress:
		return a, "an address is over the limit of 254 characters"
	}
	return a, ""
}

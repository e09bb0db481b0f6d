package htmlpage

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"golang.org/x/net/html/atom"
)

// Outline is what a page holds besides its links. It is complete once
// [Outline.Links] has ended.
type Outline struct {
	// Title and Heading are the start of the first <title> and the first <h1>.
	Title, Heading string
	// HasText reports words outside the title, scripts and styles.
	HasText bool
	// HasList reports a list, a table or a <pre>, and HasParagraph a <p>.
	HasList, HasParagraph bool
	HasForm, HasPassword  bool
	HasFrame              bool
	// HasScript reports any script, and HasScriptFile one from another URL.
	HasScript, HasScriptFile bool
	// LoadsData reports a script in the page that makes requests.
	LoadsData bool
	// Forwards reports a <meta> refresh that leads to another URL.
	Forwards bool
	// HasNext reports a <link rel="next">.
	HasNext bool
}

// noteElement reads attributes only where they matter, as most tags are rows.
func (o *Outline) noteElement(tag atom.Atom, read func() attributes) {
	switch tag {
	case atom.P:
		o.HasParagraph = true
	case atom.Form:
		o.HasForm = true
	case atom.Frame, atom.Iframe:
		o.HasFrame = true
	case atom.Input:
		o.HasPassword = o.HasPassword || strings.EqualFold(read().kind, "password")
	case atom.Script:
		o.HasScript = true
		o.HasScriptFile = o.HasScriptFile || read().src != ""
	case atom.Link:
		o.HasNext = o.HasNext || read().isNext()
	case atom.Meta:
		o.Forwards = o.Forwards || read().forwards()
	}
}

func (o *Outline) noteScript(code []byte) {
	o.LoadsData = o.LoadsData || requestCalls().Match(code)
}

var requestCalls = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bfetch\(|XMLHttpRequest|\$\.(ajax|get|getJSON|post)\(|\baxios\b`)
})

// attributes are those of a tag that tell what a page is.
type attributes struct {
	href, rel, kind, src, equivalent, content string
	hasHref                                   bool
}

func (a attributes) isNext() bool {
	for relation := range strings.FieldsSeq(a.rel) {
		if strings.EqualFold(relation, "next") {
			return true
		}
	}
	return false
}

// forwards is false for a bare delay, with which a page reloads itself.
func (a attributes) forwards() bool {
	return strings.EqualFold(a.equivalent, "refresh") && strings.Trim(a.content, "0123456789.; ") != ""
}

// maxText is about the most that is kept of any one text.
const maxText = 256

// extend adds words to a text, after a space.
func extend(text string, words []byte) string {
	words = bytes.TrimSpace(words)
	if len(words) == 0 || len(text) >= maxText {
		return text
	}
	words = words[:min(len(words), maxText)]
	if text == "" {
		return string(words)
	}
	return text + " " + string(words)
}

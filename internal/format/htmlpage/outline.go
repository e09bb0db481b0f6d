package htmlpage

import (
	"bytes"
	"cmp"
	"strings"

	"golang.org/x/net/html/atom"

	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/uri"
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
	// HasColumns reports a table's header.
	HasColumns           bool
	HasForm, HasPassword bool
	HasFrame             bool
	// HasScript reports any script, and HasScriptFile one from another URL.
	HasScript, HasScriptFile bool
	// LoadsData reports a script in the page that makes requests, and WritesRows
	// one that adds to a list.
	LoadsData, WritesRows bool
	// Forwards reports a <meta> refresh that leads to another URL.
	Forwards bool
	// Next is the target of a <link rel="next">.
	Next *uri.URL
	// OffersMore reports a control such as a "Load more" button, which has no URL.
	OffersMore bool
}

// Caption is the title or else the heading, cut between words so that no part of
// a secret escapes masking.
func (o *Outline) Caption() string {
	text := cmp.Or(o.Title, o.Heading)
	if len(text) >= maxText { // its last word may be cut already
		text = text[:max(strings.LastIndexAny(text, " \t\r\n"), 0)] + " ..."
	}
	return shortTitle(text)
}

// noteElement records what a tag shows about the page. It reads attributes only
// where they matter, as most tags are rows.
func (o *Outline) noteElement(tag atom.Atom, read func() attributes) {
	switch tag {
	case atom.P:
		o.HasParagraph = true
	case atom.Th:
		o.HasColumns = true
	case atom.Form:
		o.HasForm = true
	case atom.Frame, atom.Iframe:
		o.HasFrame = true
	case atom.Input:
		o.HasPassword = o.HasPassword || strings.EqualFold(read().kind, "password")
	case atom.Script:
		o.HasScript = true
		o.HasScriptFile = o.HasScriptFile || read().src != ""
	case atom.Meta:
		o.Forwards = o.Forwards || read().forwards()
	}
}

func (o *Outline) noteScript(code []byte) {
	o.LoadsData = o.LoadsData || requestCalls().Match(code)
	o.WritesRows = o.WritesRows || rowWriters().Match(code)
}

var requestCalls = lazyregexp.New(`\bfetch\(|XMLHttpRequest|\$\.(ajax|get|getJSON|post)\(|\baxios\b`)

// rowWriters leaves out innerHTML and appendChild, with which the scripts of
// rclone and lighttpd format and sort the rows that are there.
var rowWriters = lazyregexp.New(`document\.write|insertRow|insertAdjacentHTML|innerHTML\s*\+=|createElement\(.(tr|li)\b|<(a href|tr|td|li)[\s=>]`)

var moreWords = lazyregexp.New(`(?i)^((load|show) more\b|next( page)?\W*$)`)

// attributes are those of a tag that show what a page is.
type attributes struct {
	href, rel, kind, src, equivalent, content string
	hasHref, disabled                         bool
}

func (a attributes) isNext() bool {
	for relation := range strings.FieldsSeq(a.rel) {
		if strings.EqualFold(relation, "next") {
			return true
		}
	}
	return false
}

// runsScript reports a link that is there only to be clicked.
func (a attributes) runsScript() bool {
	return !a.hasHref || a.href == "#" || strings.HasPrefix(a.href, "javascript:")
}

// forwards reports a <meta> refresh to another URL. It is false for a bare delay, with which a page reloads itself.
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

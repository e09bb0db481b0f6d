// Package htmlpage reads the links of an HTML page.
//
// It assumes nothing about the page, and leaves to its caller which links may be
// followed.
package htmlpage

import (
	"io"
	"iter"
	"strings"

	"github.com/fetch/fetch/uri"
)

// Link is a link's target, and how the page presents it.
type Link struct {
	URL *uri.URL
	// Text is the start of the link's own text, and After of what follows it.
	Text, After string
	// List numbers the outermost list, table or <pre> around the link. It is 0
	// outside any.
	List int
	// Marginal marks a link in a header, a footer or a menu.
	Marginal bool
	// Next marks a link with rel="next".
	Next bool
}

// Is reports whether a media type could be that of a page.
func Is(mediaType string) bool {
	return mediaType == "" || strings.Contains(strings.ToLower(mediaType), "html")
}

// Links yields the page's links, resolved against its <base> or else its URL.
// Those that do not parse are left out, as a browser could not follow them.
func Links(page io.Reader, base *uri.URL) iter.Seq2[Link, error] {
	return new(Outline).Links(page, base)
}

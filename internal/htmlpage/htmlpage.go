// Package htmlpage reads the links of an HTML page.
package htmlpage

import (
	"compress/gzip"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	maxAfter = 256
	// MaxLinks bounds the memory that one page can take.
	MaxLinks = 2_000_000
)

// Link is a link's target, and the start of the text that follows it.
type Link struct {
	URL   *uri.URL
	After string
}

// Is reports whether a media type could be that of a page.
func Is(mediaType string) bool {
	return mediaType == "" || strings.Contains(strings.ToLower(mediaType), "html")
}

// Decode undoes the compression that some servers apply unasked.
func Decode(body io.Reader, header http.Header) (io.Reader, error) {
	if strings.HasSuffix(strings.ToLower(header.Get("Content-Encoding")), "gzip") {
		return gzip.NewReader(body)
	}
	return body, nil
}

// Links yields the page's links, resolved against its <base> or else its URL.
// Those that do not parse are left out, as a browser could not follow them.
func Links(page io.Reader, base *uri.URL) iter.Seq2[Link, error] {
	return func(yield func(Link, error) bool) {
		limited := &io.LimitedReader{R: page, N: schemes.MaxListing + 1}
		tokens := html.NewTokenizer(limited)
		tokens.SetMaxBuf(16 << 20)
		var link Link
		var inLink, rebased bool
		flush := func() bool { return link.URL == nil || yield(link, nil) }
		for count := 0; ; {
			switch kind := tokens.Next(); kind {
			case html.ErrorToken:
				if err := tokens.Err(); limited.N == 0 || errors.Is(err, html.ErrBufferExceeded) {
					yield(Link{}, fault.New(schemes.ErrTooLarge, "the page is over the limit of 256 MiB, or has an element over 16 MiB"))
				} else if err != io.EOF { //nolint:errorlint // only a bare EOF is a clean end
					yield(Link{}, err)
				} else {
					flush()
				}
				return
			case html.TextToken:
				if text := tokens.Text(); !inLink && len(link.After) < maxAfter {
					link.After += " " + string(text[:min(len(text), maxAfter)])
				}
			case html.StartTagToken, html.SelfClosingTagToken, html.EndTagToken:
				name, _ := tokens.TagName()
				tag := atom.Lookup(name)
				if tag != atom.A && tag != atom.Area && (tag != atom.Base || rebased) {
					continue
				}
				inLink = tag == atom.A && kind == html.StartTagToken
				target := href(tokens, base)
				if target == nil {
					continue
				}
				if tag == atom.Base {
					base, rebased = target, true
					continue
				}
				if count++; count > MaxLinks {
					yield(Link{}, fault.New(schemes.ErrTooLarge, "the page has more than %d links", MaxLinks))
					return
				}
				if !flush() {
					return
				}
				link = Link{URL: target}
			}
		}
	}
}

func href(tokens *html.Tokenizer, base *uri.URL) *uri.URL {
	for more := true; more; {
		var name, value []byte
		if name, value, more = tokens.TagAttr(); string(name) == "href" {
			u, _ := base.Resolve(string(value))
			return u
		}
	}
	return nil
}

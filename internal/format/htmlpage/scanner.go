package htmlpage

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// These bound the memory and the time that one page can take.
const (
	// MaxLinks is the most links on a page. An index may have two for each entry.
	MaxLinks   = 2_500_000
	maxElement = 16 << 20
	// maxGrowth is how much longer than the page its resolved links may be. Each
	// repeats the base, so a short page can stand for gigabytes.
	maxGrowth = 128 << 20
)

// Links is like the function [Links], and also fills in o.
func (o *Outline) Links(page io.Reader, base *uri.URL) iter.Seq2[Link, error] {
	return func(yield func(Link, error) bool) {
		s := &scanner{outline: o, base: base, page: io.LimitedReader{R: page, N: schemes.MaxListing + 1}}
		s.tokens = html.NewTokenizer(&s.page)
		s.tokens.SetMaxBuf(maxElement)
		for {
			next, err := s.scanToLink()
			if err != nil {
				yield(Link{}, err)
				return
			}
			stopped := s.link.URL != nil && !yield(s.link, nil)
			if stopped || next.URL == nil {
				return
			}
			s.link = next
		}
	}
}

// scanner is the reading of one page.
type scanner struct {
	outline *Outline
	page    io.LimitedReader
	tokens  *html.Tokenizer

	base    *uri.URL
	rebased bool
	links   int
	// resolved is how many bytes resolving the links has taken.
	resolved int64

	// link is the latest, whose texts are still being read.
	link              Link
	inLink, inHeading bool
	// inButton is also set in a link that acts as a button.
	inButton bool
	// opened is the tag that the last token opened, if it did.
	opened                        atom.Atom
	lists, listDepth, marginDepth int
}

// scanToLink returns the next link without its texts, or at the end a zero one.
func (s *scanner) scanToLink() (link Link, err error) {
	for link.URL == nil && err == nil {
		within := s.opened
		s.opened = 0
		switch kind := s.tokens.Next(); kind {
		case html.ErrorToken:
			return Link{}, s.failure()
		case html.TextToken:
			s.readText(within)
		case html.StartTagToken, html.SelfClosingTagToken:
			link, err = s.openTag(kind == html.StartTagToken)
		case html.EndTagToken:
			s.closeTag()
		}
	}
	return link, err
}

func (s *scanner) failure() error {
	err := s.tokens.Err()
	switch {
	case s.page.N == 0:
		return fault.New(schemes.ErrTooLarge, "the page is over the limit of 256 MiB")
	case errors.Is(err, html.ErrBufferExceeded):
		return fault.New(schemes.ErrTooLarge, "an element of the page is over the limit of 16 MiB")
	case err == io.EOF: //nolint:errorlint // only a bare EOF is a clean end
		return nil
	}
	return err
}

func (s *scanner) readText(within atom.Atom) {
	text, o := bytes.TrimSpace(s.tokens.Text()), s.outline
	switch {
	case len(text) == 0 || within == atom.Style:
		return
	case within == atom.Script:
		o.noteScript(text)
		return
	case within == atom.Title:
		if o.Title == "" {
			o.Title = extend("", text)
		}
		return
	case s.inLink:
		s.link.Text = extend(s.link.Text, text)
	default:
		s.link.After = extend(s.link.After, text)
	}
	o.HasText = true
	o.OffersMore = o.OffersMore || s.inButton && moreWords().Match(text)
	if s.inHeading {
		o.Heading = extend(o.Heading, text)
	}
}

func (s *scanner) openTag(hasContent bool) (Link, error) {
	name, _ := s.tokens.TagName()
	tag := atom.Lookup(name)
	s.opened = tag
	switch {
	case tag == atom.A || tag == atom.Area:
		a := s.attributes()
		link, err := s.readLink(a)
		s.inButton = tag == atom.A && hasContent && a.runsScript()
		s.inLink = tag == atom.A && hasContent && link.URL != nil
		return link, err
	case tag == atom.Base && !s.rebased:
		base, err := s.resolve(s.attributes())
		if base != nil {
			s.base, s.rebased = base, true
		}
		return Link{}, err
	case tag == atom.Link:
		a := s.attributes()
		if a.isNext() {
			next, err := s.resolve(a)
			s.outline.Next = next
			return Link{}, err
		}
	case tag == atom.Button:
		s.inButton = hasContent && !s.attributes().disabled
	case tag == atom.H1:
		s.inHeading = s.outline.Heading == ""
	case isList(tag) && hasContent:
		if s.listDepth == 0 {
			s.lists++
		}
		s.listDepth++
		s.outline.HasList = true
	case isMargin(tag) && hasContent:
		s.marginDepth++
	default:
		s.outline.noteElement(tag, s.attributes)
	}
	return Link{}, nil
}

func (s *scanner) closeTag() {
	name, _ := s.tokens.TagName()
	switch tag := atom.Lookup(name); {
	case tag == atom.A:
		s.inLink, s.inButton = false, false
	case tag == atom.Button:
		s.inButton = false
	case tag == atom.H1:
		s.inHeading = false
	case isList(tag):
		s.listDepth = max(s.listDepth-1, 0)
	case isMargin(tag):
		s.marginDepth = max(s.marginDepth-1, 0)
	}
}

func isList(tag atom.Atom) bool {
	return tag == atom.Pre || tag == atom.Table || tag == atom.Ul || tag == atom.Ol || tag == atom.Dl
}

func isMargin(tag atom.Atom) bool {
	return tag == atom.Header || tag == atom.Footer || tag == atom.Nav || tag == atom.Aside || tag == atom.Address
}

func (s *scanner) readLink(a attributes) (Link, error) {
	target, err := s.resolve(a)
	if target == nil {
		return Link{}, err
	}
	s.links++
	if s.links > MaxLinks {
		return Link{}, fault.New(schemes.ErrTooLarge, "the page is over the limit of %d links", MaxLinks)
	}
	link := Link{URL: target, Marginal: s.marginDepth > 0, Next: a.isNext()}
	if s.listDepth > 0 {
		link.List = s.lists
	}
	return link, nil
}

// resolve returns the URL of a tag's href, or nil. It counts the base towards maxGrowth
// even where the result is short, as with "../x", since that was copied on the way.
func (s *scanner) resolve(a attributes) (*uri.URL, error) {
	if !a.hasHref {
		return nil, nil
	}
	cost := len(s.base.String()) - len(s.base.Query()) + len(a.href)
	target, _ := s.base.Resolve(a.href)
	if target != nil {
		cost = max(cost, len(target.String()))
	}
	if target != nil && len(target.String()) < len(a.href) { // it may be a part of href, and keep all of that in memory
		target, _ = s.base.Resolve(strings.Clone(target.String()))
	}
	s.resolved += int64(cost)
	pageSize := schemes.MaxListing + 1 - s.page.N
	if s.resolved > pageSize+maxGrowth {
		return nil, fault.New(schemes.ErrTooLarge, "the page's links, written in full, are over the limit of 128 MiB more than the page")
	}
	return target, nil
}

func (s *scanner) attributes() (a attributes) {
	for more := true; more; {
		var name, value []byte
		name, value, more = s.tokens.TagAttr()
		switch string(name) {
		case "href":
			if !a.hasHref {
				a.href, a.hasHref = string(value), true
			}
		case "disabled":
			a.disabled = true
		case "rel":
			a.rel = string(value)
		case "type":
			a.kind = string(value)
		case "src":
			a.src = string(value)
		case "http-equiv":
			a.equivalent = string(value)
		case "content":
			a.content = string(value)
		}
	}
	return a
}

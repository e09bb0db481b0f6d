// Package davlist reads a WebDAV server's reply to PROPFIND (RFC 4918).
//
// It makes no request, and takes no URL from the reply: an href only names an entry.
package davlist

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Query is the body of a PROPFIND that asks for what [Read] uses.
const Query = `<?xml version="1.0" encoding="utf-8"?><propfind xmlns="DAV:"><prop>` +
	`<resourcetype/><getcontentlength/><getlastmodified/><getetag/><getcontenttype/></prop></propfind>`

// ErrNoListing reports a reply that is malformed, or about another URL.
var ErrNoListing = errors.New("the reply is no WebDAV listing")

// Resource is what a reply says of the URL that was asked about.
type Resource struct {
	// IsFolder and IsFile are both false if the server did not say.
	IsFolder, IsFile bool
	// Self describes it.
	Self schemes.Info
	// Listing is incomplete if the reply mentions anything that is not in it.
	Listing schemes.Listing
}

// Read reads the body of a 207 reply for u, and calls alive for each resource in it.
func Read(u *uri.URL, body io.Reader, alive func()) (*Resource, error) {
	reply := &multistatus{url: u, requestURL: newRequestURL(u)}
	reply.named = rowlimit.NewIndex(func(i int) string { return reply.entries.All[i].Name })
	rows := rowlimit.New(body)
	err := rowlimit.EachElement(rows, davName("multistatus"), func(name xml.Name, row response) error {
		if name != davName("response") {
			return nil
		}
		alive()
		return reply.add(row)
	})
	if errors.Is(err, schemes.ErrTooLarge) {
		return nil, err
	}
	if err != nil {
		return nil, cmp.Or(rows.Err(), errNoListing(fmt.Sprintf("%.200v", err)))
	}
	return reply.result()
}

func davName(local string) xml.Name { return xml.Name{Space: "DAV:", Local: local} }

func errNoListing(why string) error {
	return &schemes.StatusError{Kind: ErrNoListing, Message: ErrNoListing.Error() + ": " + why}
}

// multistatus sorts the responses into the resource itself, its entries and the rest.
type multistatus struct {
	Resource
	url        *uri.URL
	requestURL requestURL
	entries    rowlimit.Entries
	named      *rowlimit.Index
	// hasSelf says that the resource itself was described, and isMissing that it is not there.
	hasSelf, isMissing bool
}

func (m *multistatus) add(row response) error {
	if len(row.Hrefs) == 0 {
		m.leaveOut("an entry has no href")
	}
	for _, text := range row.Hrefs {
		href := m.requestURL.parse(text)
		name, isChild := m.requestURL.childName(href)
		switch {
		case m.requestURL.is(href):
			m.addSelf(row, href)
		case !isChild:
			m.leaveOut(fmt.Sprintf("the server lists %.200q, which is not in the folder", href.path))
		case row.hasFailed():
			m.leaveOut(fmt.Sprintf("the server gives the status %d for %.200q", statusCode(row.Status), name))
		case !m.named.Has(name):
			if err := m.addEntry(name, row.describe(href.hasSlash)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *multistatus) addSelf(row response, href href) {
	code := statusCode(row.Status)
	switch {
	case code == http.StatusNotFound:
		m.isMissing = true
	case row.hasFailed(): // 507 is how a server says that it cut the listing short
		m.leaveOut(fmt.Sprintf("the server gives the status %d for the folder", code))
	default:
		found := row.found()
		m.hasSelf, m.Self = true, row.describe(href.hasSlash)
		m.IsFolder = m.IsFolder || found.isFolder(href.hasSlash)
		m.IsFile = !m.IsFolder && (found.Type != nil || found.Length != "")
		m.requestURL.ownHost, m.requestURL.ownNames = href.host, href.names
	}
}

func (m *multistatus) addEntry(name string, info schemes.Info) error {
	info.Name = name
	info.URL = m.url.Join(name)
	if info.Mode.IsDir() {
		info.URL = info.URL.Join("")
	}
	if err := m.entries.Add(info); err != nil {
		return err
	}
	m.named.Extend()
	return nil
}

func (m *multistatus) leaveOut(why string) {
	if m.Listing.Incomplete == nil {
		m.Listing.Incomplete = &schemes.StatusError{Message: "the listing is incomplete: " + why}
	}
}

func (m *multistatus) result() (*Resource, error) {
	m.Listing.Entries = m.entries.All
	switch {
	case len(m.Listing.Entries) > 0: // some servers leave the folder itself out
		m.IsFolder, m.IsFile = true, false
	case m.isMissing:
		return nil, &schemes.StatusError{Code: http.StatusNotFound, Message: "404 Not Found", Kind: fs.ErrNotExist}
	case !m.hasSelf:
		return nil, errNoListing("it does not describe the URL that was asked about")
	}
	return new(m.Resource), nil
}

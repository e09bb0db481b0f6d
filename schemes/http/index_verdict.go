package http

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var (
	indexTitle = lazyPattern(`(?i)\b(index of|directory listing (for|of)|listing (of|directory)|files within)(\s|$)|^directory(: /| listing$)`)
	loginWords = lazyPattern(`(?i)\b((log|sign)[ _-]?(in|on)|sso|oauth2?)\b`)
)

// listing says what the page proves about the folder.
func (p *indexPage) listing() (*schemes.Listing, error) {
	p.addImpliedFolders()
	lost := p.adoptStrays()
	missing, disguise := p.whatIsMissing(lost), p.whatElseItIs()
	switch {
	case p.asksForLogin():
		return nil, &schemes.StatusError{Kind: fs.ErrPermission, Message: p.describe("asks for a login")}
	case len(p.entries) == 0 && !namesFolder(p.url):
		return nil, fault.New(schemes.ErrNotDir, "not a folder: the page lists nothing below it; for the files that it links to, use --links")
	case missing != "":
		return &schemes.Listing{Entries: p.entries, Incomplete: &schemes.StatusError{Message: "the listing is incomplete: " + missing}}, nil
	case disguise != "":
		return nil, &schemes.StatusError{Message: p.describe(disguise)}
	}
	return &schemes.Listing{Entries: p.entries}, nil
}

func (p *indexPage) describe(fact string) string {
	title := cmp.Or(p.Title, p.Heading)
	if title != "" {
		title = fmt.Sprintf(", titled %.80q,", title)
	}
	return fmt.Sprintf("no index: the page at %s%s %s", p.url.Redacted(), title, fact)
}

// declaresIndex reports a title or a control that index pages have, and others do not.
func (p *indexPage) declaresIndex() bool {
	return p.hasParent || p.hasSorting || p.isIndexTitle(p.Title) || p.isIndexTitle(p.Heading)
}

// isIndexTitle also accepts the folder's path, alone as in rclone or after the
// host as in IIS.
func (p *indexPage) isIndexTitle(title string) bool {
	_, path, hasHost := strings.Cut(title, " - ")
	if !hasHost {
		path = title
	}
	names := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	return strings.HasPrefix(path, "/") && slices.Equal(names, p.within) || indexTitle().MatchString(title)
}

// asksForLogin is false for an index with a login box beside its entries.
func (p *indexPage) asksForLogin() bool {
	switch {
	case p.showsNames:
		return false
	case p.HasPassword:
		isIndex := p.hasSorting || p.hasParent || p.declaresIndex() && p.hasLikelyEntry
		return !isIndex
	case p.declaresIndex() || p.hasLikelyEntry || !p.HasText:
		return false
	}
	return loginWords().MatchString(p.Title + " " + p.Heading + " " + lastOf(p.within))
}

// whatIsMissing names what the page offers beyond its entries, if anything.
func (p *indexPage) whatIsMissing(lost *uri.URL) string {
	contested := slices.IndexFunc(p.entries, func(e schemes.Info) bool { return p.claims[e.Name].contested })
	switch {
	case p.hasNextPage || p.HasNext:
		return "the index goes on to a next page"
	case p.byQuery != nil:
		return "the page names files or folders in a query, as in " + p.byQuery.Redacted()
	case contested >= 0:
		return "several links differ only in their queries, as in " + p.entries[contested].URL.Redacted()
	case lost != nil:
		return "the page lists what lies outside the folder, such as " + lost.Redacted()
	}
	return ""
}

// whatElseItIs describes a page that is no index. Links below the folder are
// evidence of one. Without them the page must show that the folder is empty.
func (p *indexPage) whatElseItIs() string {
	isEmpty := len(p.entries) == 0
	declared := p.declaresIndex()
	switch {
	case declared && !isEmpty:
		return ""
	case p.Forwards:
		return "only forwards to another"
	case p.showsNames || p.hasLikelyEntry && !p.LoadsData:
		return ""
	case p.HasScript && (!declared || p.awaitsRows()):
		return "needs a script to show its content"
	case declared && (p.hasParent || p.hasSorting || !p.HasFrame):
		return ""
	case p.HasForm:
		return "is a form"
	case p.HasFrame:
		return "shows its content in a frame"
	case !isEmpty || p.absent:
		return ""
	case p.HasText || p.Title != "":
		return "lists nothing, and is not the index of an empty folder"
	case p.HasList || p.HasParagraph: // Go's file server sends an empty <pre> and no more
		return ""
	}
	return "is blank"
}

// awaitsRows tells an index whose script is yet to fetch the rows from an empty
// one, whose script only sorts or filters them.
func (p *indexPage) awaitsRows() bool {
	switch {
	case p.hasSorting:
		return false
	case p.LoadsData:
		return true
	case p.HasScriptFile:
		return len(p.ownLists) == 0
	}
	return !p.hasParent && !p.HasList
}

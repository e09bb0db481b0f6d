package indexpage

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var (
	indexTitle = lazyregexp.New(`(?i)\b(index of|directory listing (for|of)|listing (of|directory)|files within)(\s|$)|^directory(: /| listing$)`)
	loginWords = lazyregexp.New(`(?i)\b((log|sign)[ _-]?(in|on)|sso|oauth2?)\b`)
)

// listing returns the folder's entries, or an error if the page is no index.
func (p *indexPage) listing() (*schemes.Listing, error) {
	p.addImpliedFolders()
	unfetchable := p.addOutsideFiles()
	missing, problem := p.whatIsMissing(unfetchable), p.whyNoIndex()
	switch {
	case p.tooLarge != nil:
		return nil, p.tooLarge
	case p.asksForLogin():
		return nil, &schemes.StatusError{Kind: fs.ErrPermission, Message: p.describe("asks for a login")}
	case len(p.entries.All) == 0 && !namesFolder(p.url):
		return nil, fault.Mark(fault.TakeLinks, fault.New(schemes.ErrNotDir, "not a folder: the page lists nothing below it"))
	case missing != "":
		return &schemes.Listing{Entries: p.entries.All, Incomplete: &schemes.StatusError{Message: "the listing is incomplete: " + missing}}, nil
	case problem != "":
		return nil, &schemes.StatusError{Message: p.describe(problem)}
	}
	return &schemes.Listing{Entries: p.entries.All}, nil
}

func (p *indexPage) describe(fact string) string {
	title := p.Caption()
	if title != "" {
		title = fmt.Sprintf(", titled %q,", title)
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

// asksForLogin reports a login page. It is false for an index with a login box beside its entries.
func (p *indexPage) asksForLogin() bool {
	switch {
	case p.showsNames:
		return false
	case p.HasPassword:
		isIndex := p.hasSorting || p.hasParent || p.declaresIndex() && p.hasLikelyEntry
		return !isIndex
	case p.declaresIndex(), p.hasLikelyEntry, !p.HasText:
		return false
	}
	return loginWords().MatchString(p.Title + " " + p.Heading + " " + lastOf(p.within))
}

// whatIsMissing names what the page offers beyond its entries, if anything.
func (p *indexPage) whatIsMissing(unfetchable *uri.URL) string {
	ambiguous := slices.IndexFunc(p.bestLinks, func(c bestLink) bool { return c.ambiguous })
	hasMorePages := p.hasNextPage || p.OffersMore || p.Next != nil && p.leadsToNextPage(htmlpage.Link{URL: p.Next, Next: true})
	switch {
	case hasMorePages:
		return "the index goes on to a next page"
	case p.byQuery != nil:
		return "the page names files or folders in a query, as in " + p.byQuery.Redacted()
	case ambiguous >= 0:
		return "several links differ only in their queries, as in " + p.entries.All[ambiguous].URL.Redacted()
	case unfetchable != nil:
		return "the page lists what lies outside the folder, such as " + unfetchable.Redacted()
	}
	return ""
}

// whyNoIndex describes a page that is no index. Links below the folder are
// evidence of one. Without them the page must show that the folder is empty.
func (p *indexPage) whyNoIndex() string {
	isEmpty := len(p.entries.All) == 0
	hasControls := p.hasParent || p.hasSorting
	declared := p.declaresIndex()
	hasRealEntries := p.showsNames || p.hasLikelyEntry && !p.LoadsData
	needsScript := p.HasScript && (!declared || p.couldMakeRows())
	looksLikeIndex := hasControls || !p.HasFrame && (p.endsWithFolder(p.Title) || p.endsWithFolder(p.Heading))
	switch {
	case declared && !isEmpty:
		return ""
	case p.Forwards:
		return "only forwards to another"
	case hasRealEntries:
		return ""
	case needsScript:
		return "needs a script to show its content"
	case looksLikeIndex:
		return p.unexplainedLink()
	case p.HasForm:
		return "is a form"
	case p.HasFrame:
		return "shows its content in a frame"
	case !isEmpty || p.isEmptyBody:
		return ""
	case p.HasText || p.Title != "":
		return "lists nothing, and is not the index of an empty folder"
	case p.HasList || p.HasParagraph: // Go's file server sends an empty <pre> and no more
		return ""
	}
	return "is blank"
}

// couldMakeRows reports whether the page's scripts could add entries. It is false
// only for one that has columns to sort, and shows no sign of doing more.
func (p *indexPage) couldMakeRows() bool {
	sorts := p.hasSorting || p.HasColumns && !p.HasScriptFile
	return !sorts || p.LoadsData || p.WritesRows
}

// endsWithFolder reports an index's title with no words after the path, as a
// notice has in "Directory listing for /d/ denied".
func (p *indexPage) endsWithFolder(title string) bool {
	name, tail := lastOf(p.within), title[strings.LastIndexByte(title, '/')+1:]
	tail = strings.TrimSuffix(tail, "]") // Tomcat brackets the path
	isName := strings.HasPrefix(name, tail) || strings.HasSuffix(tail, " "+name)
	return p.isIndexTitle(title) && (isName || !strings.Contains(tail, " ") || strings.EqualFold(title, "directory listing"))
}

// unexplainedLink describes a link that could be a row of an index without entries.
func (p *indexPage) unexplainedLink() string {
	for _, link := range p.others {
		if p.ownLists[link.List] || !p.isAside(*link, true) {
			return "lists nothing below it, but links to " + link.URL.Redacted()
		}
	}
	return ""
}

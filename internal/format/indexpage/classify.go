package indexpage

import (
	"fmt"
	"io/fs"
	"path"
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

// No standard says what an index's links mean, so these go by custom.
var (
	parentWords  = lazyregexp.New(`(?i)^\W*(\.\./?|(go )?up|up one level|(to )?parent( directory| folder)?)\W*$`)
	nextWords    = lazyregexp.New(`(?i)^((next|older|(load|show) more)( page| \d+)?\W*|[>»›→]+)$`)
	pageNumber   = lazyregexp.New(`(?i)^[/_-](p(age)?[/_-]?)?\d+(/|\.html?)?$`)
	nextRelation = lazyregexp.New(`(?i);\s*rel="?next\b`)

	sortKeys = lazyregexp.New(`^([CNMSD]|(?i:sort.*|order.*))$`)
	viewKeys = lazyregexp.New(`^([CNMSDO]|(?i:sort.*|order.*|by|view|layout|lang.*|locale|hl|theme|format|download|archive|limit|size|per.?page|page.?size))$`)
	pageKeys = lazyregexp.New(`(?i)^(page|paged|pg|page.?(no|num|number|token)|offset|start|skip|after|cursor|marker|continuation.?token)$`)
	pathKeys = lazyregexp.New(`(?i)^((sub)?dir|directory|folder|path|prefix|file|filename)$`)

	fileName      = lazyregexp.New(`^[^\s/@]+\.([[:alpha:]][[:alnum:]]{0,7}|7z)$`)
	pageExtension = lazyregexp.New(`(?i)\.([sx]?html?|php|aspx?|jsp|cgi)$`)
)

// showsName reports that a link's text is the name or path of its target, or the
// start to which nginx and Apache cut a long one.
func showsName(link htmlpage.Link, name string) bool {
	text := strings.TrimSuffix(link.Text, "/")
	start, isCut := strings.CutSuffix(text, "..>")
	return name != "" && (text[strings.LastIndexByte(text, '/')+1:] == name || isCut && strings.HasPrefix(name, start))
}

// showsFileName is false for a mere word, such as "help" for a link to help.
func showsFileName(link htmlpage.Link, name string) bool {
	return showsName(link, name) && strings.ContainsAny(link.Text, "./")
}

func isDataName(name string) bool {
	return fileName().MatchString(name) && !pageExtension().MatchString(name)
}

func isLikelyEntry(link htmlpage.Link, name string) bool {
	return showsName(link, name) || isDataName(name) || link.Text != "" && strings.HasPrefix(name, link.Text)
}

// leadsToSite reports a link to a home page or a mail address, or one shown as its URL.
func leadsToSite(link htmlpage.Link, name string) bool {
	return name == "" && !link.URL.HasQuery() || link.URL.Opaque() || strings.Contains(link.Text, link.URL.Host())
}

// offersFile reports a link that offers a file or a folder, wherever it is
// on the page. A link to a site or to one of its pages does not.
func offersFile(link htmlpage.Link, name string) bool {
	isOffer := strings.HasPrefix(strings.ToLower(link.Text), "download") || link.Text == strings.TrimSuffix(name, path.Ext(name))
	switch {
	case leadsToSite(link, name):
		return false
	case showsName(link, name):
		return showsFileName(link, name)
	}
	return isDataName(link.Text) || isDataName(name) && isOffer
}

// sortsFolder reports a query such as Apache's "C=N;O=D" or Caddy's "sort=size".
func sortsFolder(u *uri.URL) bool {
	return slices.ContainsFunc(u.Params(), func(param uri.Param) bool { return sortKeys().MatchString(param.Name) })
}

// leadsToNextPage reports a link to more of this folder. A "Next" that leads
// anywhere else belongs to the site around the index.
func (p *indexPage) leadsToNextPage(link htmlpage.Link) bool {
	path, isFolder := splitPath(link.URL)
	name, params := lastOf(path), link.URL.Params()
	// An entry may be named "next".
	saysNext := link.Next || nextWords().MatchString(link.Text) && !strings.EqualFold(link.Text, name)
	switch {
	case link.URL.Origin() != p.folder.Origin():
		return false
	case slices.Equal(path, p.within):
		if !link.URL.HasQuery() || link.URL.Query() == p.url.Query() {
			return false
		}
		// Where pages count from zero, only its label shows that "page=1" is the second.
		isSecond := (saysNext || link.Text == "2") && slices.ContainsFunc(params, isPageParam)
		return link.Next || isSecond || slices.ContainsFunc(params, isLaterPage) || saysNext && !sortsFolder(link.URL)
	case !saysNext:
		return false
	case slices.ContainsFunc(params, isLaterPage):
		return link.Next || startsWith(path, p.within) || slices.ContainsFunc(params, p.isOwnName)
	}
	rest, extends := strings.CutPrefix(link.URL.Path(), strings.TrimSuffix(p.folder.Path(), "/"))
	isPageHere := len(path) == len(p.within)+1 && startsWith(path, p.within) && !isFolder && !isDataName(name)
	return isPageHere || extends && pageNumber().MatchString(rest)
}

func (p *indexPage) isOwnName(param uri.Param) bool {
	return path.Base(param.Value) == lastOf(p.within)
}

func isPageParam(param uri.Param) bool { return pageKeys().MatchString(param.Name) }

func isLaterPage(param uri.Param) bool {
	isFirst := param.Value == "" || param.Value == "0" || param.Value == "1"
	return !isFirst && isPageParam(param)
}

// namesInQuery reports a link such as "?dir=sub" or "index.php?f=a.zip", which
// leads to an entry that has no path of its own.
func (p *indexPage) namesInQuery(link htmlpage.Link, path []string) bool {
	isHere := slices.Equal(path, p.within)
	couldNameEntry := link.URL.HasQuery() && startsWith(path, p.within) && (isHere || !showsName(link, lastOf(path)))
	if !couldNameEntry {
		return false
	}
	return slices.ContainsFunc(link.URL.Params(), func(param uri.Param) bool {
		value := strings.Trim(param.Value, "./")
		name := value[strings.LastIndexByte(value, '/')+1:]
		switch {
		case value == "" || strings.HasPrefix(p.folder.Path(), "/"+value+"/"):
			return false
		case viewKeys().MatchString(param.Name) || pageKeys().MatchString(param.Name):
			return isDataName(name) && showsName(link, name)
		}
		return showsName(link, name) || isHere && pathKeys().MatchString(param.Name)
	})
}

package indexpage

import (
	"cmp"
	"io/fs"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// indexPage sorts the links of a page into entries, signs of an index, and
// signs that the folder holds more.
type indexPage struct {
	htmlpage.Outline
	url, folder *uri.URL
	// within is the folder's path.
	within      []string
	isEmptyBody bool

	// entries has the budget of all that is held, and tooLarge is set once that is spent.
	entries  rowlimit.Entries
	tooLarge error
	// bestLinks has one item for each entry, and byName indexes both.
	bestLinks []bestLink
	byName    *rowlimit.Index
	// deeper are the links to what lies in subfolders.
	deeper []*htmlpage.Link
	// outside has the links that look like entries, but lead out of the folder.
	outside []*htmlpage.Link
	// others lead out of it too. They matter only on a page without entries.
	others []*htmlpage.Link
	// ownLists are the page's lists that hold entries, or an index's controls.
	ownLists map[int]bool

	hasParent, hasSorting bool
	// showsNames reports an entry that is shown as a file's or folder's name, and
	// hasLikelyEntry one that at least is not like a link of a site's menu.
	showsNames, hasLikelyEntry bool
	hasNextPage                bool
	// byQuery is a link that names a file or a folder in its query.
	byQuery *uri.URL
}

// bestLink describes the link that was chosen for a name, out of all that lead to it.
type bestLink struct {
	rank linkRank
	// ambiguous marks links that differ in their queries, with none to prefer.
	ambiguous bool
}

// linkRank has a bit for each merit of a link, the greatest the highest.
type linkRank uint8

const (
	rankDated linkRank = 1 << iota // Apache links from an icon too, which no date follows
	rankNamed
	rankPlain // a query often asks for a preview, or for an archive of a folder
	rankFolder
)

func newIndexPage(u *uri.URL, header http.Header) *indexPage {
	folder := u.WithoutQuery().Join("")
	within := folder.Segments()
	p := &indexPage{
		url: u, folder: folder, within: within[:len(within)-1],
		ownLists:    map[int]bool{},
		hasNextPage: LinksToNextPage(header),
	}
	p.byName = rowlimit.NewIndex(func(i int) string { return p.entries.All[i].Name })
	return p
}

// LinksToNextPage reports a Link field that names a next page.
func LinksToNextPage(header http.Header) bool {
	return slices.ContainsFunc(header.Values("Link"), nextRelation().MatchString)
}

func (p *indexPage) add(link htmlpage.Link) {
	path, isFolder := splitPath(link.URL)
	isLocal := link.URL.Origin() == p.folder.Origin()
	depth := len(path) - len(p.within)
	switch {
	case p.leadsToNextPage(link):
		p.hasNextPage = true
	case isLocal && p.namesInQuery(link, path):
		p.byQuery = link.URL
	case isLocal && startsWith(p.within, path):
		p.noteControl(link, depth)
	case !isLocal || !startsWith(path, p.within):
		p.noteOutward(link, lastOf(path))
	case path[len(p.within)] == "":
	case depth == 1:
		p.noteList(link)
		p.addEntry(link, lastOf(path), isFolder)
	default:
		p.deeper = p.hold(p.deeper, link)
	}
}

// hold appends a link that can be classified only once the whole page is read, and counts its memory.
func (p *indexPage) hold(links []*htmlpage.Link, link htmlpage.Link) []*htmlpage.Link {
	links, err := rowlimit.Append(&p.entries.Budget, links, &link, costOf(link))
	p.noteLimit(err)
	return links
}

// release yields links that were held, and frees the memory of each.
func (p *indexPage) release(links []*htmlpage.Link) iter.Seq[htmlpage.Link] {
	return func(yield func(htmlpage.Link) bool) {
		for i, link := range links {
			links[i] = nil
			p.noteLimit(p.entries.Spend(-costOf(*link)))
			if p.tooLarge != nil || !yield(*link) {
				return
			}
		}
	}
}

func costOf(link htmlpage.Link) int {
	return int(unsafe.Sizeof(link)) + rowlimit.URLCost(link.URL) + rowlimit.TextCost(link.Text, link.After)
}

func (p *indexPage) noteLimit(err error) { p.tooLarge = cmp.Or(p.tooLarge, err) }

func (p *indexPage) noteOutward(link htmlpage.Link, name string) {
	mayBeRow := len(p.bestLinks) == 0 && !link.Marginal && !leadsToSite(link, name)
	switch {
	case showsName(link, name) || offersFile(link, name):
		p.outside = p.hold(p.outside, link)
	case mayBeRow:
		p.others = p.hold(p.others, link)
	}
}

// noteControl takes a link to the folder itself, or to one above it.
func (p *indexPage) noteControl(link htmlpage.Link, depth int) {
	switch {
	case depth == 0 && sortsFolder(link.URL):
		p.hasSorting = true
		p.noteList(link)
	case depth >= -1 && parentWords().MatchString(link.Text):
		p.hasParent = true
		p.noteList(link)
	}
}

func (p *indexPage) noteList(link htmlpage.Link) {
	const mapSlot = 40
	if isNewList := link.List != 0 && !link.Marginal && !p.ownLists[link.List]; isNewList {
		p.noteLimit(p.entries.Spend(mapSlot))
		p.ownLists[link.List] = true
	}
}

func (p *indexPage) addEntry(link htmlpage.Link, name string, isFolder bool) {
	entry := newEntry(link, name, isFolder)
	rank := rankOf(link, entry)
	p.showsNames = p.showsNames || showsFileName(link, name)
	p.hasLikelyEntry = p.hasLikelyEntry || isLikelyEntry(link, name)
	i, again := p.byName.Find(name)
	switch {
	case !again:
		p.addNew(entry, rank)
	case rank > p.bestLinks[i].rank:
		p.bestLinks[i] = bestLink{rank: rank}
		p.noteLimit(p.entries.Replace(i, entry))
	case rank == p.bestLinks[i].rank && !isFolder:
		hasOtherQuery := entry.URL.Query() != p.entries.All[i].URL.Query()
		p.bestLinks[i].ambiguous = p.bestLinks[i].ambiguous || hasOtherQuery
	}
}

func (p *indexPage) addNew(entry schemes.Info, rank linkRank) {
	if err := p.entries.Add(entry); err != nil {
		p.noteLimit(err)
		return
	}
	p.bestLinks = append(p.bestLinks, bestLink{rank: rank})
	p.byName.Extend()
}

func rankOf(link htmlpage.Link, entry schemes.Info) (rank linkRank) {
	if entry.Mode.IsDir() {
		rank |= rankFolder
	}
	if !link.URL.HasQuery() {
		rank |= rankPlain
	} else if showsName(link, entry.Name) {
		rank |= rankNamed
	}
	if !entry.ModTime.IsZero() {
		rank |= rankDated
	}
	return rank
}

// addImpliedFolders adds the folders that only deeper links reveal.
func (p *indexPage) addImpliedFolders() {
	declared := p.declaresIndex()
	for link := range p.release(p.deeper) {
		path, _ := splitPath(link.URL)
		name := path[len(p.within)]
		// At a site's root, the links of an index's footer are all below it too.
		isOutsideRootIndex := len(p.within) == 0 && declared && !p.ownLists[link.List]
		isFooterLink := isOutsideRootIndex && (p.isAside(link, declared) || !showsName(link, lastOf(path)))
		if isFooterLink {
			continue
		}
		p.hasLikelyEntry = p.hasLikelyEntry || isLikelyEntry(link, lastOf(path))
		if !p.byName.Has(name) {
			p.addNew(newEntry(htmlpage.Link{URL: p.folder.Join(name, "")}, name, true), 0)
		}
	}
}

// addOutsideFiles adds the files that are listed here and stored under a parallel
// path, as in Nexus. It returns the first other link that stands for an entry.
func (p *indexPage) addOutsideFiles() (unfetchable *uri.URL) {
	declared := p.declaresIndex()
	for link := range p.release(p.outside) {
		path, isFolder := splitPath(link.URL)
		name := lastOf(path)
		isLocal := link.URL.Origin() == p.folder.Origin()
		isRow := p.ownLists[link.List] && (isLocal || offersFile(link, name)) || indexColumns().MatchString(link.After)
		isLocalFile, itsFolder := isLocal && !isFolder, path[:max(len(path)-1, 0)]
		isUnrelated := !isRow && (p.isAside(link, declared) || !offersFile(link, name))
		// A file of a folder above, such as /terms.pdf, is the site's.
		isSiteFile := !isRow && p.showsNames && isLocalFile && startsWith(p.within, itsFolder)
		isParallelFile := isLocalFile && showsName(link, name) && p.isParallel(itsFolder)
		switch {
		case p.byName.Has(name), p.byName.Has(link.Text), isUnrelated, isSiteFile:
		case isParallelFile:
			p.addEntry(link, name, false)
		case unfetchable == nil:
			unfetchable = link.URL
		}
	}
	return unfetchable
}

// isAside reports whether a link outside the page's own lists is no entry. An
// index keeps its entries together, apart from its header and its readme.
func (p *indexPage) isAside(link htmlpage.Link, declared bool) bool {
	return link.Marginal || declared && len(p.ownLists) > 0
}

// isParallel reports another folder of this one's name, which does not enclose it.
func (p *indexPage) isParallel(folder []string) bool {
	return len(folder) > 0 && lastOf(folder) == lastOf(p.within) && !startsWith(p.within, folder)
}

func newEntry(link htmlpage.Link, name string, isFolder bool) schemes.Info {
	info := schemes.Info{URL: link.URL.WithoutUser().WithoutFragment(), Name: name, Size: -1, Approximate: true}
	if isFolder {
		info.Mode = fs.ModeDir
	}
	columns := indexColumns().FindStringSubmatch(link.After)
	if columns == nil {
		return info
	}
	for _, layout := range []string{"02-Jan-2006 15:04", "2006-01-02 15:04"} {
		if modTime, err := time.Parse(layout, columns[1]); err == nil {
			info.ModTime = modTime
		}
	}
	// A size such as 1.2K is too rough to show as a number of bytes.
	if size, err := strconv.ParseInt(columns[2], 10, 64); err == nil && !isFolder {
		info.Size = size
	}
	return info
}

// indexColumns matches the time and size that nginx and Apache print after a link.
var indexColumns = lazyregexp.New(`^\s*(\S{10,11} \d\d:\d\d)(?::\d\d)?\s+(\S+)`)

// splitPath returns the names in u's path, and whether a slash ends it.
func splitPath(u *uri.URL) (names []string, isFolder bool) {
	names = u.Segments()
	if len(names) > 0 && lastOf(names) == "" {
		return names[:len(names)-1], true
	}
	return names, false
}

func startsWith(path, start []string) bool {
	return len(path) >= len(start) && slices.Equal(path[:len(start)], start)
}

func lastOf(path []string) string {
	if len(path) == 0 {
		return ""
	}
	return path[len(path)-1]
}

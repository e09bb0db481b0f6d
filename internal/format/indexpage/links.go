package indexpage

import (
	"path"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/uri"
)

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

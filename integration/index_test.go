package integration

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

func htmlReply(page string) http.HandlerFunc {
	return reply(http.StatusOK, []byte(page), "Content-Type", "text/html")
}

// routes answers by path. Any other path is a file that holds its own path and query.
func routes(handlers map[string]http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		handler, found := handlers[r.URL.Path]
		if !found {
			handler = webtest.Content([]byte(r.URL.RequestURI()), `"v1"`)
		}
		handler(w, r)
	}
}

func TestWhatIsNotTheWholeFolderIsReported(t *testing.T) {
	const file, title = `<a href="a.bin">a.bin</a>`, `<title>Index of /pub/sub/</title>`
	elsewhere := map[string]string{
		"/login/": `<title>Members</title><a href="reset">Forgot?</a><form></form>`,
		"/auth":   `<title>Members</title><form><input type=password></form>`,
		"/idp/":   `<h1>Sign in</h1><a href="corp">With your employer</a>`,
		"/about":  `<p>Hello`,
	}
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		want   string
	}{
		"script":              {htmlReply(`<div></div><script src="/list.js"></script>`), "script"},
		"script and a menu":   {htmlReply(`<title>Files</title><a href="about">About us</a><script src="/app.js"></script>`), `"Files"`},
		"script and a title":  {htmlReply(title + `<table></table><script src="/list.js"></script>`), "script"},
		"script that fetches": {htmlReply(title + `<pre><a href="../">../</a></pre><script>fetch("?json")</script>`), "script"},
		"script and sorting":  {htmlReply(title + `<a href="?sort=name">Name</a><table></table><script>fetch("/api").then(render)</script>`), "script"},
		"script that writes":  {htmlReply(title + `<a href="../">../</a><table><th>Name</table><script>rows.forEach(x => document.write(x))</script>`), "script"},
		"script and a parent": {htmlReply(title + `<a href="../">../</a><table></table><script>render(["a.bin"])</script>`), "script"},
		"notice with a path":  {htmlReply(`<title>Directory listing for /pub/sub/ denied</title><h1>Error</h1>`), "denied"},
		"labelled rows":       {htmlReply(title + `<a href="../">../</a><ul><li><a href="//cdn.example/x/123">Dataset A</a></ul>`), "cdn.example"},
		"next from zero":      {htmlReply(file + `<a href="?page=1">2</a>`), "next page"},
		"next by button":      {htmlReply(file + `<button><i></i>Load more</button>`), "next page"},
		"next by script":      {htmlReply(file + `<a href="#">Load more</a>`), "next page"},
		"next by path":        {htmlReply(file + `<a href="page/2/">Next</a>`), "next page"},
		"next by a browser":   {htmlReply(file + `<a href="/browse?at=/pub/sub&page=2">Next</a>`), "next page"},
		"refresh":             {htmlReply(`<meta http-equiv="Refresh" content="0; url=v2/"><a href="v2/">v2/</a>`), "forwards"},
		"frame":               {htmlReply(`<iframe src="/list"></iframe>`), "frame"},
		"blank":               {htmlReply(``), "blank"},
		"blank document":      {htmlReply(`<html><body></body></html>`), "blank"},
		"notice":              {htmlReply(`<title>Directory listing denied</title><a href="/">Home</a>`), "denied"},
		"password":            {htmlReply(`<form><input type="password"></form><a href="help">help</a>`), "login"},
		"form":                {htmlReply(`<form><button>Agree</button></form><a href="terms">Read this</a>`), "form"},
		"led to a login":      {redirectTo("/login/?next=x"), "login"},
		"led to a password":   {redirectTo("/auth"), `"Members"`},
		"led to a sign-on":    {redirectTo("/idp/"), "login"},
		"led to a page":       {redirectTo("/about"), "no index"},
		"led to a file":       {redirectTo("/a.bin"), "no index"},
		"no content":          {reply(http.StatusNoContent, nil), "204"},
		"JSON":                {reply(http.StatusOK, []byte(`[]`), "Content-Type", "application/json"), "JSON"},
		"text":                {reply(http.StatusOK, []byte("a.bin\n"), "Content-Type", "text/plain"), "other than HTML"},
		"bucket":              {reply(http.StatusOK, []byte(`<?xml version="1.0"?><ListBucketResult>`), "Content-Type", "application/xml"), "bucket"},
		"next by relation":    {htmlReply(file + `<a rel="next" href="?x=k">2</a>`), "next page"},
		"next by number":      {htmlReply(file + `<a href="?sort=name&page=2">2</a>`), "next page"},
		"next by word":        {htmlReply(file + `<a href="index2.html">Next &raquo;</a>`), "next page"},
		"next in the head":    {htmlReply(`<link rel="next" href="?x=k">` + file), "next page"},
		"next in the header":  {reply(http.StatusOK, []byte(file), "Link", `<?x=k>; rel="next"`), "next page"},
		"folder in a query":   {htmlReply(file + `<a href="?d=more">more</a>`), "query"},
		"file in a query":     {htmlReply(`<a href="get.php?f=a.bin">a.bin</a>`), "query"},
		"files by number":     {htmlReply(`<a href="get?id=1">a.bin</a><a href="get?id=2">b.bin</a>`), "queries"},
		"file elsewhere":      {htmlReply(file + `<a href="/repo/b.bin">b.bin</a>`), "/repo/b.bin"},
		"row on another site": {htmlReply(title + `<pre>` + file + `<a href="//cdn.example/sub/b.bin">b.bin</a></pre>`), "cdn.example"},
		"folder elsewhere":    {htmlReply(title + `<ul><a href="../">../</a><a href="/browse/x/">x/</a></ul>`), "/browse/x/"},
	} {
		t.Run(name, func(t *testing.T) {
			handlers := map[string]http.HandlerFunc{"/pub/": htmlReply(`<a href="sub/">sub/</a>`), "/pub/sub": redirectTo("/pub/sub/"), "/pub/sub/": c.answer}
			for path, page := range elsewhere {
				handlers[path] = htmlReply(page)
			}
			url, client, dir := webtest.Start(t, routes(handlers)).URL, newClient(t, fetch.Config{}), t.TempDir()
			got := map[string]error{}
			_, got["top"] = tally(client.DownloadAll(t.Context(), jobs(url+"/pub/sub/"), fetch.WithRecursion(), fetch.WithDir(dir)))
			_, got["below"] = tally(client.Mirror(t.Context(), url+"/pub/", t.TempDir()))
			got["list"] = firstError(client.List(t.Context(), url+"/pub/sub/"))
			got["glob"] = firstError(client.List(t.Context(), url+"/pub/*/*", fetch.WithGlob()))
			fsys, err := client.FS(t.Context(), url+"/pub/")
			must(t, err)
			got["FS"] = fs.WalkDir(fsys, ".", func(_ string, _ fs.DirEntry, err error) error { return err })
			for use, err := range got {
				if err == nil || errors.Is(err, fetch.ErrNotDir) || !strings.Contains(err.Error(), c.want) {
					t.Errorf("%s: got %v; want word of %s", use, err, c.want)
				}
			}
			if _, saved := testfile.Read(t, dir)["sub"]; saved {
				t.Error("the answer was saved as a file")
			}
		})
	}
}

func TestIndexesAreTakenWhetherFullOrEmpty(t *testing.T) {
	const (
		heading = `<title>Index of PATH</title><h1>Index of PATH</h1>`
		banner  = `<link rel=stylesheet href="/s.css"><script src="/s.js"></script><form><input name=q></form><a href="/about.html">About</a>`
		readme  = `<ul><li><a href="/legal/terms.pdf">terms.pdf</a><li><a href="https://example.org/">example.org</a></ul>`
	)
	for name, layout := range map[string]string{
		"nginx":          heading + `<pre><a href="../">../</a>ROWS</pre>`,
		"with a readme":  heading + banner + `<table><a href="?C=N;O=D">Name</a><a href="..">Parent Directory</a>ROWS</table>` + readme,
		"with no title":  banner + `<pre><a href="?C=N;O=D">Name</a>ROWS</pre>` + readme,
		"with a login":   heading + `<form><input type=password></form><pre><a href="../">../</a>ROWS</pre>`,
		"with a footer":  heading + `ROWS<footer>` + readme + `</footer>`,
		"that reloads":   heading + `<meta http-equiv=refresh content=60><a href="?lang=en">en</a><a href="?page=1">1</a>ROWS`,
		"with a sorter":  heading + `<table><th>Name</th>ROWS</table><script>sortRows()</script>`,
		"with a filter":  `<title>x</title><a href="/">/</a><a href="?download=zip">zip</a><input id=filter><table><a href="?sort=name">name</a>ROWS</table><script>f()</script>`,
		"titled by host": `<title>example.org - PATH</title><h1>example.org - PATH</h1><pre>ROWS</pre>`,
		"with a tour":    heading + `<link rel=next href="/docs/"><pre><a href="../">../</a>ROWS</pre><a href="/docs/intro.html">Next</a><a href="/blog/?page=2">&gt;</a>`,
		"with one page":  heading + `<pre>ROWS</pre><button disabled>Next</button><button>Search</button>`,
		"lighttpd":       heading + `<table><th>Name</th><a href="../">..</a>/ROWS</table><script>s.innerHTML = ""; th.appendChild(document.createElement("a"))</script>`,
		"python":         `<title>Directory listing for PATH</title><h1>Directory listing for PATH</h1><ul>ROWS</ul>`,
		"bare":           `<!doctype html><meta name="viewport" content="width=device-width"><pre>ROWS</pre>`,
	} {
		t.Run(name, func(t *testing.T) {
			handlers := map[string]http.HandlerFunc{}
			for path, rows := range map[string]string{
				"/pub/":       `<a href="a.bin">a.bin</a><a href="login/">login/</a><a href="login/?download=zip"></a><a href="next/">next</a>`,
				"/pub/login/": "",
				"/pub/next/":  `<a href="b.bin">b.bin</a>`,
			} {
				handlers[path] = htmlReply(strings.NewReplacer("PATH", path, "ROWS", rows).Replace(layout))
			}
			dir := t.TempDir()
			_, err := tally(newClient(t, fetch.Config{}).Mirror(t.Context(), webtest.Start(t, routes(handlers)).URL+"/pub/", dir))
			must(t, err)
			testfile.Tree{"a.bin": "/pub/a.bin", "next/b.bin": "/pub/next/b.bin"}.Check(t, dir)
		})
	}
}

func TestLinksThatAreFollowed(t *testing.T) {
	for name, c := range map[string]struct {
		page string
		want testfile.Tree
	}{
		"query last":   {`<a href="a">a</a><a href="a?preview">view</a>`, testfile.Tree{"a": "/pub/a"}},
		"query first":  {`<a href="a?preview">a</a> 2024-01-02 03:04 1<a href="a?edit">edit</a><a href="a">get</a>`, testfile.Tree{"a": "/pub/a"}},
		"only queries": {`<a href="a?preview">view</a><a href="a?sig=1">a</a>`, testfile.Tree{"a": "/pub/a?sig=1"}},
		"deeper":       {`<a href="sub/b">sub/b</a>`, testfile.Tree{"sub/b": "/pub/sub/b"}},
		"below a file": {`<a href="a.bin/info">i</a><a href="a.bin">a.bin</a>`, testfile.Tree{"a.bin": "/pub/a.bin"}},
		"second copy":  {`<a href="a.bin">a.bin</a><a href="//cdn.example/a.bin">Download</a>`, testfile.Tree{"a.bin": "/pub/a.bin"}},
		"site's terms": {`<title>Downloads</title><a href="a.bin">a.bin</a> see <a href="/terms.pdf">terms.pdf</a>`, testfile.Tree{"a.bin": "/pub/a.bin"}},
		"parallel":     {`<h1>Index of /</h1><table><a href="/store/pub/a.jar">a.jar</a></table>`, testfile.Tree{"a.jar": "/store/pub/a.jar"}},
		"moved folder": {`<a href="sub/">sub/</a><a href="latest/">latest/</a>`, testfile.Tree{"sub/b": "/pub/sub/b"}},
	} {
		t.Run(name, func(t *testing.T) {
			url, dir := webtest.Start(t, routes(map[string]http.HandlerFunc{
				"/current/": redirectTo("/pub/"), "/pub/": htmlReply(c.page),
				"/pub/latest/": redirectTo("/pub/sub/"), "/pub/sub/": htmlReply(`<a href="b">b</a>`),
			})).URL, t.TempDir()
			_, err := tally(newClient(t, fetch.Config{}).Mirror(t.Context(), url+"/current/", dir))
			must(t, err)
			c.want.Check(t, dir)
		})
	}
}

func TestTitleShowsNoPartOfASecret(t *testing.T) {
	token := strings.Repeat("S3CR", 25)
	for _, gap := range []int{1, 200} {
		url := webtest.Start(t, htmlReply("<title>bad"+strings.Repeat(" ", gap)+token+"</title>")).URL
		_, err := tally(newClient(t, fetch.Config{}).Mirror(t.Context(), url+"/pub/", t.TempDir(), fetch.WithHeader("X-Api-Key", token)))
		if err == nil || strings.Contains(err.Error(), "S3CR") || !strings.Contains(err.Error(), "bad") {
			t.Errorf("after %d spaces: got %v", gap, err)
		}
	}
}

func TestRedirectToTheHomePageIsNotTheFolder(t *testing.T) {
	url, dir := webtest.Start(t, routes(map[string]http.HandlerFunc{"/gone/": redirectTo("/"), "/": htmlReply(`<a href="a.bin">a.bin</a>`)})).URL, t.TempDir()
	_, err := tally(newClient(t, fetch.Config{}).Mirror(t.Context(), url+"/gone/", dir))
	if err == nil {
		t.Errorf("saved %v", testfile.Read(t, dir))
	}
}

func TestReadmeOfASitesRootImpliesNoFolder(t *testing.T) {
	page := `<h1>Index of /</h1><pre><a href="a.bin">a.bin</a></pre><a href="/legal/terms.pdf">terms.pdf</a>`
	url, dir := webtest.Start(t, routes(map[string]http.HandlerFunc{"/": htmlReply(page)})).URL, t.TempDir()
	_, err := tally(newClient(t, fetch.Config{}).Mirror(t.Context(), url, dir))
	must(t, err)
	testfile.Tree{"a.bin": "/a.bin"}.Check(t, dir)
}

func TestResolvedLinksAreBounded(t *testing.T) {
	testenv.Long(t)
	base := `<base href="/` + strings.Repeat("a", 1<<20) + `/">`
	for _, link := range []string{"%d", "../%d"} {
		var page strings.Builder
		for i := range 200 {
			fmt.Fprintf(&page, `<a href="`+link+`">`, i)
		}
		url, client := webtest.Start(t, htmlReply(base+page.String())).URL, newClient(t, fetch.Config{})
		wantError(t, firstError(client.List(t.Context(), url)), fetch.ErrTooLarge)
		wantError(t, firstError(client.List(t.Context(), url, fetch.WithLinks())), fetch.ErrTooLarge)
	}
}

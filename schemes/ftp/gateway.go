package ftp

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/format/indexpage"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// gateway fetches ftp URLs through an HTTP proxy that refuses CONNECT. It sends the proxy HTTP requests, and the
// proxy speaks FTP.
type gateway struct {
	env *schemes.Env
	web *web.Client
	// squid says that the proxy is Squid. That converts the line ends of what it
	// takes for text, and its ranges start at twice the offset that they claim.
	squid atomic.Bool
}

// message returns the HTTP message that asks the proxy for req's URL.
func (g *gateway) message(req *schemes.Request) web.Message {
	return web.Message{
		Method: http.MethodGet, Repeat: true,
		Sign: func(r *http.Request) error { return addressToProxy(r, req) },
		ReadError: func(resp *http.Response, _ []byte, _ error) error {
			g.detectSquid(resp.Header)
			return nil
		},
	}
}

// addressToProxy rewrites r as an http request, which net/http will send, whose target is the ftp URL. It puts the
// login in both the URL and the header: proxies differ in where they look, and one that found none would fetch
// another file as anonymous.
func addressToProxy(r *http.Request, req *schemes.Request) error {
	whole := *r.URL
	if login := req.Credential; login.User != "" {
		whole.User = url.UserPassword(login.User, login.Password)
		r.SetBasicAuth(login.User, login.Password)
	}
	r.URL = &url.URL{Scheme: "http", Host: whole.Host, Opaque: whole.String()}
	r.Header.Set("Accept-Encoding", "identity")
	r.Header.Set("Cache-Control", "no-cache") // FTP gives a cache nothing to check its copy by
	return nil
}

// detectSquid notes whether a response came from Squid.
func (g *gateway) detectSquid(header http.Header) {
	if strings.Contains(strings.ToLower(header.Get("Server")+header.Get("Via")), "squid") {
		g.squid.Store(true)
	}
}

// forProxy returns a copy of req for the URL u, with a suffix such as ";type=i".
func forProxy(req *schemes.Request, u *uri.URL, suffix string) (_ *schemes.Request, err error) {
	if strings.Contains(uri.Unescape(u.Path()), iac) { // probeTelnet cannot work through a proxy
		return nil, errAmbiguousName
	}
	proxied := *req
	proxied.Jar, proxied.Exclusive = noCookies{}, true
	proxied.URL, err = u.Resolve(u.Origin() + u.Path() + suffix)
	return &proxied, err
}

// noCookies is an empty cookie jar. It keeps a web site's cookies from the FTP server of the same name.
type noCookies struct{}

func (noCookies) SetCookies(*url.URL, []*http.Cookie) {}
func (noCookies) Cookies(*url.URL) []*http.Cookie     { return nil }

const (
	typeBinary = ";type=i"
	typeText   = ";type=a"
)

// binarySuffix returns ";type=i" for Squid, and "" for other proxies, which might take it for part of the name.
func (g *gateway) binarySuffix() string {
	if g.squid.Load() {
		return typeBinary
	}
	return ""
}

// open downloads a file. It asks again with ";type=i" if the proxy may have converted its line ends.
func (g *gateway) open(ctx context.Context, req *schemes.Request, t target) (*schemes.Response, error) {
	if t.ascii {
		resp, err := g.get(ctx, req, t, typeText)
		if err == nil {
			resp.Body, resp.Info.Size = asText(resp.Body), -1
		}
		return resp, err
	}
	suffix := g.binarySuffix()
	resp, err := g.get(ctx, req, t, suffix)
	if err != nil || suffix == typeBinary {
		return resp, err
	}
	mayBeConverted := resp.Info.Size < 0 // a proxy that chose a text transfer cannot know its length
	mayBeMisplaced := resp.Offset > 0 && g.squid.Load()
	if !mayBeConverted && !mayBeMisplaced {
		return resp, nil
	}
	resp.Body.Close()
	resp, err = g.get(ctx, req, t, typeBinary)
	if isPermanentRefusal(err) && !g.squid.Load() {
		return g.get(ctx, req, t, "")
	}
	return resp, err
}

// get sends one GET for a file, with the suffix added to its URL.
func (g *gateway) get(ctx context.Context, req *schemes.Request, t target, suffix string) (*schemes.Response, error) {
	proxied, err := forProxy(req, t.url, suffix)
	if err != nil {
		return nil, err
	}
	if t.ascii || g.squid.Load() {
		proxied.Offset, proxied.Length = 0, 0
	}
	resp, err := g.web.Get(ctx, proxied, g.message(proxied))
	if err != nil {
		return nil, err
	}
	info := &resp.Info
	g.detectSquid(info.Header)
	if showsFolder(*info, t.name()) {
		resp.Body.Close()
		return nil, schemes.ErrIsDir
	}
	info.Name = t.name()
	info.Ranges = info.Ranges && !t.ascii && !g.squid.Load()
	info.Header.Del("Content-Encoding") // a guess from a name such as a.tar.gz
	return resp, nil
}

// showsFolder reports whether a response is the proxy's own page for a folder. FTP has no media types, so a proxy
// calls a real file HTML only because of its name.
func showsFolder(info schemes.Info, name string) bool {
	isPage := strings.Contains(info.MediaType, "html") && info.ModTime.IsZero() && info.Version == ""
	return isPage && !htmlpage.IsPageName(name) || strings.HasPrefix(info.Header.Get("X-Squid-Error"), "ERR_DIR_LISTING")
}

// stat describes a file or a folder. It uses GET, since the reply to HEAD is the same for both.
func (g *gateway) stat(ctx context.Context, req *schemes.Request, t target) (schemes.Info, error) {
	folder := schemes.Info{Size: -1, Mode: fs.ModeDir}
	if t.folder {
		_, err := g.list(ctx, req, t)
		return folder, err
	}
	resp, err := g.open(ctx, req, t)
	if errors.Is(err, schemes.ErrIsDir) {
		return folder, nil
	} else if err != nil {
		return schemes.Info{}, err
	}
	resp.Body.Close()
	return resp.Info, nil
}

// list reads the page that the proxy makes of a folder.
func (g *gateway) list(ctx context.Context, req *schemes.Request, t target) (*schemes.Listing, error) {
	proxied, err := forProxy(req, t.url.Join(""), "")
	if err != nil {
		return nil, err
	}
	resp, err := g.web.Do(ctx, proxied, g.message(proxied))
	if errors.Is(err, fs.ErrNotExist) && !t.folder {
		if info, statErr := g.stat(ctx, req, t); statErr == nil && !info.Mode.IsDir() {
			return nil, schemes.ErrNotDir
		}
	}
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	g.detectSquid(resp.Header)
	listing, err := indexpage.Read(proxied.URL, resp.Header, resp.Body, req.Alive)
	if err != nil {
		return nil, err
	}
	listing.Entries = slices.DeleteFunc(listing.Entries, hasTypeSuffix)
	return listing, nil
}

// hasTypeSuffix reports whether an entry's URL has ";type=". Proxies add such links beside the plain one to each
// file.
func hasTypeSuffix(entry schemes.Info) bool { return strings.Contains(entry.URL.Path(), ";type=") }

// upload stores only a new file, since a proxy cannot be asked to rename one.
func (g *gateway) upload(ctx context.Context, req *schemes.UploadRequest, t target) error {
	old, err := g.stat(ctx, &req.Request, t)
	isKnownMissing := errors.Is(err, fs.ErrNotExist)
	switch {
	case err == nil && old.Mode.IsDir():
		return schemes.ErrIsDir
	case err == nil:
		return &schemes.StatusError{Kind: fs.ErrPermission, Message: "a proxy cannot rename, so the file that is there cannot be replaced safely; remove it first, or use another name"}
	case !isKnownMissing && !isPermanentRefusal(err):
		return err
	case req.Size < 0:
		return replace.ErrStreamInPlace
	}
	proxied, err := forProxy(&req.Request, t.url, g.binarySuffix())
	if err != nil {
		return err
	}
	body := &countingReader{Reader: req.Body}
	err = g.web.Put(ctx, &schemes.UploadRequest{Request: *proxied, Body: body, Size: req.Size}, g.message(proxied))
	sent := body.count.Load()
	if err == nil {
		if stored, statErr := g.stat(ctx, &req.Request, t); statErr == nil {
			err = checkStoredSize(stored.Size, sent)
		}
	}
	attempt := newAttempt(g.env, &req.Request)
	mayHaveWritten := err == nil || sent > 0
	attempt.MayOverwrite = mayHaveWritten && !isKnownMissing
	if mayHaveWritten && err != nil {
		attempt.NoteUnfinished(t.path)
	}
	return attempt.Finish(ctx, err, nil)
}

// Package gopher opens gopher URLs (RFC 4266), and lists menus as folders.
//
// Gopher announces no size and confirms no end, so only a checksum can show
// that a file is whole.
//
// It leaves retries, stall timers and the policy on addresses to the client.
package gopher

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// The item types that mean something to the handler.
const (
	textType   = '0'
	menuType   = '1'
	errorType  = '3'
	searchType = '7'
)

// Config configures the handler. It has no settings yet.
type Config struct{}

// New is the [schemes.Factory] for gopher URLs.
func (Config) New(env *schemes.Env) (schemes.Handler, error) { return handler{env}, nil }

type handler struct{ env *schemes.Env }

// item is what a URL asks for. The selector ends in a tab and the words, for a search.
type item struct {
	kind     byte
	selector string
}

func locate(u *uri.URL) (item, error) {
	path := uri.Unescape(strings.TrimPrefix(u.Path(), "/"))
	if path == "" {
		path = string(menuType)
	}
	it := item{kind: path[0], selector: path[1:]}
	// "?" is an ordinary character in a selector, but browsers put a search after it.
	if queryIsSearch := u.HasQuery() && it.kind == searchType && !strings.Contains(it.selector, "\t"); queryIsSearch {
		it.selector += "\t" + uri.Unescape(u.Query())
	} else if u.HasQuery() {
		it.selector += "?" + uri.Unescape(u.Query())
	}
	if strings.ContainsFunc(it.selector, func(r rune) bool { return r < ' ' && r != '\t' }) {
		return item{}, fault.Invalid("a gopher selector cannot hold a line break or another control character")
	}
	return it, nil
}

func (it item) isMenu() bool { return it.kind == menuType || it.kind == searchType }

func (it item) mediaType() string {
	if it.isMenu() {
		return "application/gopher-menu"
	}
	return map[byte]string{textType: "text/plain", 'h': "text/html", 'g': "image/gif"}[it.kind]
}

func (h handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	it, err := locate(req.URL)
	if err != nil {
		return nil, err
	}
	conn, err := h.env.Connect(ctx, req.URL, req.URL.Address())
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	reader := bufio.NewReader(conn)
	if _, err = io.WriteString(conn, it.selector+"\r\n"); err == nil {
		err = checkReply(reader)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &schemes.Response{
		Info: schemes.Info{Size: -1, MediaType: it.mediaType()},
		Body: struct {
			io.Reader
			io.Closer
		}{reader, conn},
	}, nil
}

// checkReply finds a refusal, which gopher sends in place of the content: an
// error item or, from Gophernicus, a text or a page.
func checkReply(reader *bufio.Reader) error {
	start, err := reader.Peek(1)
	if len(start) > 0 && strings.IndexByte("3E<", start[0]) >= 0 {
		start, err = reader.Peek(512)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	line, _, _ := strings.Cut(string(start), "\r\n")
	fields := strings.Split(line, "\t")
	if len(fields) == 4 && line[0] == errorType {
		line = fields[0][1:]
	} else if match := gophernicusError().FindSubmatch(start); match != nil {
		line = string(match[1])
	} else {
		return nil
	}
	refusal := &schemes.StatusError{Message: line, Kind: fs.ErrNotExist}
	if strings.Contains(strings.ToLower(line), "denied") {
		refusal.Kind = fs.ErrPermission
	}
	return refusal
}

var gophernicusError = lazyregexp.New(`(?s)^(?:<!DOCTYPE HTML.*<TITLE>)?Error: (File or directory not found|Access denied)![^\r\n<]*(?:</TITLE>|\r\n(?:_{20}|$))`)

func (h handler) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	resp, err := h.Open(ctx, req)
	if err != nil {
		return schemes.Info{}, err
	}
	if it, _ := locate(req.URL); it.isMenu() {
		resp.Info.Mode = fs.ModeDir
	}
	return resp.Info, resp.Body.Close()
}

// Items of these types are text, errors, or services other than files.
const notFiles = "i32+78T"

// List reads a menu. Items that are not below it, on its server, are listed as symlinks.
func (h handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	menu, err := locate(req.URL)
	if err != nil {
		return nil, err
	}
	if !menu.isMenu() {
		return nil, schemes.ErrNotDir
	}
	resp, err := h.Open(ctx, req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	limited := &io.LimitedReader{R: resp.Body, N: schemes.MaxListing}
	listing := &schemes.Listing{}
	var entries rowlimit.Entries
	seen := rowlimit.NewIndex(func(i int) string { return entries.All[i].URL.String() })
	lines := bufio.NewScanner(limited)
	for lines.Scan() && lines.Text() != "." {
		req.Alive()
		line := lines.Text()
		if line == "" || strings.IndexByte(notFiles, line[0]) >= 0 {
			continue
		}
		if entry, ok := parseItem(line, menu, req.URL); !ok {
			listing.Incomplete = &schemes.StatusError{Message: "some lines of the menu could not be read"}
		} else if !seen.Has(entry.URL.String()) {
			if err := entries.Add(entry); err != nil {
				return nil, err
			}
			seen.Extend()
		}
	}
	switch {
	case limited.N == 0:
		return nil, fault.New(schemes.ErrTooLarge, "the menu is over the limit of 256 MiB")
	case errors.Is(lines.Err(), bufio.ErrTooLong):
		return nil, fault.New(schemes.ErrTooLarge, "a line of the menu is over the limit of 64 KiB")
	}
	listing.Entries = entries.All
	return listing, lines.Err()
}

func parseItem(line string, menu item, menuURL *uri.URL) (schemes.Info, bool) {
	fields := strings.Split(line[1:], "\t")
	if len(fields) < 4 {
		return schemes.Info{}, false
	}
	it, title := item{kind: line[0], selector: fields[1]}, fields[0]
	server, err := uri.Parse("gopher://" + net.JoinHostPort(fields[2], strings.TrimSpace(fields[3])))
	if err != nil {
		return schemes.Info{}, false
	}
	segments := strings.Split(string(it.kind)+it.selector, "/")
	below, isBelow := strings.CutPrefix(strings.Trim(it.selector, "/"), strings.TrimLeft(strings.TrimRight(menu.selector, "/")+"/", "/"))
	info := schemes.Info{
		URL:       server.Join(segments...),
		Name:      cmp.Or(unescapeName(below[strings.LastIndexByte(below, '/')+1:], title), title),
		Size:      -1,
		MediaType: it.mediaType(),
	}
	switch {
	case !isBelow, below == "", server.Origin() != menuURL.Origin(), slices.Contains(segments, ".."), strings.HasPrefix(below, "URL:"):
		info.Mode = fs.ModeSymlink | fs.ModeIrregular
	case it.isMenu():
		info.Mode = fs.ModeDir
	}
	return info, info.Name != ""
}

var octalEscape = lazyregexp.New(`#[0-3][0-7]{2}`)

// unescapeName undoes Gophernicus's escapes, such as #040 for a space. One
// that the title has too is part of the name.
func unescapeName(name, title string) string {
	return octalEscape().ReplaceAllStringFunc(name, func(escape string) string {
		if strings.Contains(title, escape) {
			return escape
		}
		code, _ := strconv.ParseUint(escape[1:], 8, 8)
		return string([]byte{byte(code)})
	})
}

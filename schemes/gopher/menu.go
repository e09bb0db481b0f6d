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

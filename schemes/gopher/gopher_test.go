package gopher

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"testing"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// replying returns a handler whose server answers any selector with reply, and a request for url.
func replying(url, reply string) (handler, *schemes.Request) {
	connect := func(context.Context, *uri.URL, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			_, _ = bufio.NewReader(server).ReadString('\n')
			_, _ = io.WriteString(server, reply)
		}()
		return client, nil
	}
	u, _ := uri.Parse(url)
	return handler{&schemes.Env{Connect: connect}}, &schemes.Request{URL: u, Alive: func() {}}
}

func TestTheSelectorOfAURL(t *testing.T) {
	for path, want := range map[string]item{
		"":               {menuType, ""},
		"/0/a%20b":       {textType, "/a b"},
		"/0/a?b":         {textType, "/a?b"},
		"/7/find?x":      {searchType, "/find\tx"},
		"/7/find%09x?":   {searchType, "/find\tx?"},
		"/0/a%0D%0Amore": {},
	} {
		u, _ := uri.Parse("gopher://host" + path)
		if got, err := locate(u); got != want || errors.Is(err, fs.ErrInvalid) != (want == item{}) {
			t.Errorf("%s: got %+v, %v", path, got, err)
		}
	}
}

func TestARefusalIsNotTakenForContent(t *testing.T) {
	for reply, want := range map[string]error{
		"":                                nil,
		"3 little pigs\r\n":               nil,
		"Error: in the logs\r\n":          nil,
		"3Not found\t\terror.host\t1\r\n": fs.ErrNotExist,
		"3Access denied\t\thost\t1\r\n":   fs.ErrPermission,
		"Error: Access denied!\r\n":       fs.ErrPermission,
	} {
		h, req := replying("gopher://host/0/a", reply)
		resp, err := h.Open(t.Context(), req)
		if !errors.Is(err, want) {
			t.Errorf("%q: got %v", reply, err)
		}
		if err != nil {
			continue
		}
		if got, _ := io.ReadAll(resp.Body); string(got) != reply {
			t.Errorf("%q: read %q", reply, got)
		}
	}
}

func TestTheEntryOfAMenuLine(t *testing.T) {
	const outside = fs.ModeSymlink | fs.ModeIrregular
	for line, want := range map[string]struct {
		name string
		mode fs.FileMode
	}{
		"0Title\t/d/a.txt\thost\t70":  {"a.txt", 0},
		"0Title\t/d/a#040b\thost\t70": {"a b", 0},
		"1Title\t/d/sub/\thost\t70":   {"sub", fs.ModeDir},
		"1Title\t/dx/sub\thost\t70":   {"sub", outside},
		"1Title\t/d/../e\thost\t70":   {"e", outside},
		"0Title\t/d/a\tother\t70":     {"a", outside},
	} {
		h, req := replying("gopher://host/1/d", "iText\t\t\t\r\n"+line+"\r\n"+line+"\r\n.\r\n")
		listing, err := h.List(t.Context(), req)
		if err != nil || len(listing.Entries) != 1 {
			t.Fatalf("%q: got %+v, %v", line, listing, err)
		}
		if got := listing.Entries[0]; got.Name != want.name || got.Mode != want.mode {
			t.Errorf("%q: got %s, %v", line, got.Name, got.Mode)
		}
	}
}

func TestAnUnreadableLineMakesAMenuIncomplete(t *testing.T) {
	h, req := replying("gopher://host/", "0Title\t/a\r\n.\r\n")
	if listing, err := h.List(t.Context(), req); err != nil || listing.Incomplete == nil {
		t.Errorf("got %+v, %v", listing, err)
	}
}

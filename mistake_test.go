package fetch_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/file"
)

// careless serves one file, f, and lets its answers be spoilt.
type careless struct {
	response func(*schemes.Response)
	entry    func(*schemes.Info)
}

func (c careless) Open(context.Context, *schemes.Request) (*schemes.Response, error) {
	resp := &schemes.Response{Info: schemes.Info{Size: 4}, Body: io.NopCloser(strings.NewReader("text"))}
	if c.response != nil {
		c.response(resp)
	}
	return resp, nil
}

func (c careless) List(_ context.Context, req *schemes.Request) (*schemes.Listing, error) {
	entry := schemes.Info{URL: req.URL.Join("f"), Name: "f", Size: 4}
	if c.entry != nil {
		c.entry(&entry)
	}
	return &schemes.Listing{Entries: []schemes.Info{entry}}, nil
}

func wantMistakeIn(t *testing.T, field, call string, err error) {
	t.Helper()
	text := fmt.Sprint(err)
	if !strings.Contains(text, "the store handler") || !strings.Contains(text, field) || errors.Is(err, fetch.ErrChanged) {
		t.Errorf("%s: got %v; want the scheme and %s named", call, err, field)
	}
}

func TestAMistakeInAResponseIsNamed(t *testing.T) {
	for field, spoil := range map[string]func(*schemes.Response){
		"no Body":     func(r *schemes.Response) { r.Body = nil },
		"Info.Size":   func(r *schemes.Response) { r.Info.Size = 0 },
		"Info.Digest": func(r *schemes.Response) { r.Info.Digest = "md5:HLqtW+o3Gxfj4Qe2h0YQ3g==" },
	} {
		client := clientOfStore(t, careless{response: spoil})
		for _, call := range []string{"Read", "Download", "Mirror", "FS"} {
			_, err := wholeReads[call](t, client)
			wantMistakeIn(t, field, call, err)
		}
		_, err := readWhole(t, client, "store://b/f", fetch.WithRange(1, 2))
		wantMistakeIn(t, field, "a range", err)
		_, err = client.Stat(t.Context(), "store://b/f")
		wantMistakeIn(t, field, "Stat", err)
		_, err = client.OpenReaderAt(t.Context(), "store://b/f")
		wantMistakeIn(t, field, "OpenReaderAt", err)
	}
}

// describing has a Stat, which gives what the listing does.
type describing struct{ careless }

func (d describing) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	listing, err := d.List(ctx, req)
	return listing.Entries[0], err
}

func TestAMistakeInADescriptionIsNamed(t *testing.T) {
	for field, spoil := range map[string]func(*schemes.Info){
		"no URL":      func(i *schemes.Info) { i.URL = nil },
		"Info.Size":   func(i *schemes.Info) { i.Size, i.Digest = 0, sha256Of([]byte("text")) },
		"Info.Digest": func(i *schemes.Info) { i.Digest = "1cb251ec" },
	} {
		client := clientOfStore(t, describing{careless{entry: spoil}})
		_, err := wholeReads["Mirror"](t, client)
		wantMistakeIn(t, field, "Mirror", err)
		fsys, err := client.FS(t.Context(), "store://b/")
		if err != nil {
			t.Fatal(err)
		}
		_, err = fs.ReadDir(fsys, ".")
		wantMistakeIn(t, field, "FS", err)
		if field != "no URL" { // only a listing has one
			_, err = client.Stat(t.Context(), "store://b/f")
			wantMistakeIn(t, field, "Stat", err)
		}
	}
}

// closesAtEnd is an empty body that may not be read past its end.
type closesAtEnd struct{ ended bool }

func (c *closesAtEnd) Read([]byte) (int, error) {
	if c.ended {
		return 0, fs.ErrClosed
	}
	c.ended = true
	return 0, io.EOF
}

func TestAnEmptyFileIsNoMistake(t *testing.T) {
	client := clientOfStore(t, careless{response: func(r *schemes.Response) {
		r.Info, r.Body = schemes.Info{Digest: sha256Of(nil)}, io.NopCloser(new(closesAtEnd))
	}, entry: func(e *schemes.Info) { e.Size = 0 }})
	for _, call := range []string{"Read", "WriteTo", "Download", "Mirror", "FS"} {
		got, err := wholeReads[call](t, client)
		if len(got) > 0 || err != nil {
			t.Errorf("%s: got %q, %v", call, got, err)
		}
	}
}

func TestALocalFileThatGrowsFromEmptyHasChanged(t *testing.T) {
	dir := testfile.Tree{"f": ""}.Write(t, t.TempDir())
	u, err := file.URL(filepath.Join(dir, "f"))
	if err != nil {
		t.Fatal(err)
	}
	r, err := clientOfStore(t, careless{}).Open(t.Context(), u.String())
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	testfile.Tree{"f": "text"}.Write(t, dir)
	got, err := io.ReadAll(r)
	if !errors.Is(err, fetch.ErrChanged) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnFTPFileThatGrowsFromEmptyHasChanged(t *testing.T) {
	var saysEmpty atomic.Bool
	server, err := ftptest.Start(ftptest.Config{
		Root: testfile.Tree{"f": "text"}.Write(t, t.TempDir()),
		Script: func(s *ftptest.Session, verb, _ string) bool {
			return verb == "SIZE" && saysEmpty.Swap(false) && s.Reply("213 0")
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	client, path := clientOfStore(t, careless{}), filepath.Join(t.TempDir(), "f")

	saysEmpty.Store(true)
	got, err := readWhole(t, client, server.URL+"f")
	if !errors.Is(err, fetch.ErrChanged) {
		t.Errorf("Open: got %q, %v", got, err)
	}
	saysEmpty.Store(true)
	_, err = client.Download(t.Context(), server.URL+"f", path)
	got, _ = os.ReadFile(path)
	if err != nil || string(got) != "text" {
		t.Errorf("Download: got %q, %v", got, err)
	}
}

// sizeless has a Stat that leaves the size at 0.
type sizeless struct{ data []byte }

func (s sizeless) Open(context.Context, *schemes.Request) (*schemes.Response, error) {
	info := schemes.Info{Size: int64(len(s.data)), Version: "1"}
	return &schemes.Response{Info: info, Body: io.NopCloser(bytes.NewReader(s.data))}, nil
}

func (sizeless) Stat(context.Context, *schemes.Request) (schemes.Info, error) {
	return schemes.Info{Version: "1"}, nil
}

func TestADescriptionWithoutASizeShowsNoChange(t *testing.T) {
	client := clientOfStore(t, sizeless{make([]byte, 1<<20)})
	for _, call := range []string{"Read", "Download"} {
		got, err := wholeReads[call](t, client)
		if len(got) != 1<<20 || err != nil {
			t.Errorf("%s: got %d bytes, %v", call, len(got), err)
		}
	}
}

type traitless struct{ careless }

func (traitless) Traits() schemes.Traits { panic("no traits") }

func TestAPanicInTraitsIsAnError(t *testing.T) {
	registry := fetch.NewRegistry()
	err := registry.Register("store", func(*schemes.Env) (schemes.Handler, error) { return traitless{}, nil })
	if err == nil {
		_, err = fetch.New(fetch.Config{Registry: registry})
	}
	if !strings.Contains(fmt.Sprint(err), "no traits") {
		t.Errorf("got %v", err)
	}
}

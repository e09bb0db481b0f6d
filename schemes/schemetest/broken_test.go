package schemetest_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch/internal/testkit/bucket"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// flawed is a store with the one flaw that it is named for.
type flawed struct {
	*bucket.Bucket
	flaw string

	opened  atomic.Bool
	cursors sync.Map
}

const wrongDigest = "crc32:00000001"

func keyOf(u *uri.URL) string { return strings.Join(u.Segments(), "/") }

// at returns req for another key.
func at(req *schemes.Request, key string) *schemes.Request {
	other := *req
	root, _ := uri.Parse("store://b/")
	other.URL = root.Join(strings.Split(key, "/")...)
	return &other
}

func (f *flawed) Traits() schemes.Traits {
	traits := f.Bucket.Traits()
	traits.Encrypted = f.flaw == "learns its traits late" && f.opened.Load()
	return traits
}

func (f *flawed) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	f.opened.Store(true)
	switch f.flaw {
	case "cleans keys":
		req = at(req, path.Clean(keyOf(req.URL)))
	case "decodes keys twice":
		req = at(req, uri.Unescape(keyOf(req.URL)))
	}
	resp, err := f.Bucket.Open(ctx, req)
	if err == nil && f.flaw == "gives a range's digest" && req.Offset > 0 {
		resp.Info.Digest = wrongDigest
	}
	return resp, err
}

func (f *flawed) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	info, err := f.Bucket.Stat(ctx, req)
	switch {
	case f.flaw == "describes with a wrong digest":
		info.Digest = wrongDigest
	case f.flaw == "denies what is no key" && err != nil:
		err = fs.ErrPermission
	}
	return info, err
}

func (f *flawed) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	if f.flaw == "takes any start for a folder" && keyOf(req.URL) == "tre" {
		req = at(req, "tree")
	}
	_, used := f.cursors.LoadOrStore(req.Cursor, true)
	if f.flaw == "spends its cursors" && used {
		return &schemes.Listing{}, nil
	}
	asked := *req
	asked.Deep = req.Deep && f.flaw != "only claims depth" || f.flaw == "is always deep"
	page, err := f.Bucket.List(ctx, &asked)
	if err == nil {
		f.spoil(page, req)
	}
	return page, err
}

func (f *flawed) spoil(page *schemes.Listing, req *schemes.Request) {
	isLater := req.Cursor != ""
	switch {
	case f.flaw == "loses an entry" && isLater:
		page.Entries = page.Entries[1:]
	case f.flaw == "repeats an entry" && isLater:
		page.Entries = append(page.Entries, page.Entries[0])
	case f.flaw == "loses folders":
		page.Entries = slices.DeleteFunc(page.Entries, func(entry schemes.Info) bool { return entry.Mode.IsDir() })
	case f.flaw == "repeats a cursor" && page.Next == "":
		page.Next = req.Cursor
	case f.flaw == "never ends" && page.Next == "":
		page.Next = "z" + req.Cursor
	case f.flaw == "is deep on one page" && isLater:
		page.Deep = false
	case f.flaw == "only claims depth":
		page.Deep = req.Deep
	case f.flaw == "lists a wrong digest" && !isLater:
		page.Entries[0].Digest = wrongDigest
	}
}

func (f *flawed) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	key := keyOf(req.URL)
	old, _ := f.Get(key)
	switch f.flaw {
	case "cleans new keys":
		req.Request = *at(&req.Request, path.Clean(key))
	case "cuts new keys":
		req.Request = *at(&req.Request, strings.Split(key, "?")[0])
	case "puts the source first":
		req.Header = http.Header{}
	case "empties a file first":
		f.Put(key, bucket.Object{})
	}
	err := f.Bucket.Upload(ctx, req)
	object, _ := f.Get(key)
	switch {
	case f.flaw == "keeps an old digest":
		object.Digest = old.Digest
	case f.flaw == "keeps an old type" && object.MediaType == "":
		object.MediaType = old.MediaType
	case f.flaw == "stores other bytes":
		object.Data = bytes.ToUpper(object.Data)
	default:
		return err
	}
	f.Put(key, object)
	return err
}

func (f *flawed) Remove(ctx context.Context, req *schemes.Request) error {
	key := keyOf(req.URL)
	switch f.flaw {
	case "removes nothing":
		return nil
	case "removes by prefix":
		_ = f.Bucket.Remove(ctx, at(req, key+".bak"))
	case "removes what a folder holds":
		_ = f.Bucket.Remove(ctx, at(req, path.Join(key, "inner.txt")))
	}
	return f.misword(f.Bucket.Remove(ctx, req))
}

func (f *flawed) Rename(ctx context.Context, req *schemes.Request, to *uri.URL) error {
	source, _ := f.Get(keyOf(req.URL))
	_, taken := f.Get(keyOf(to))
	switch {
	case f.flaw == "only copies":
		defer f.Put(keyOf(req.URL), source)
	case f.flaw == "does not replace" && taken && source.Data != nil:
		return f.Bucket.Remove(ctx, req)
	case f.flaw == "makes no folders" && path.Dir(keyOf(to)) != path.Dir(keyOf(req.URL)):
		return errors.New("no folder for the new name")
	case f.flaw == "clears the way first":
		_ = f.Bucket.Remove(ctx, at(req, keyOf(to)))
	}
	return f.misword(f.Bucket.Rename(ctx, req, to))
}

func (f *flawed) misword(err error) error {
	if err != nil && f.flaw == "has its own error" {
		return errors.New("NoSuchKey")
	}
	return err
}

// A failed check fails its test, so each flawed store gets a process of its own.
func TestEachCheckFindsItsFlaw(t *testing.T) {
	const flawVariable = "SCHEMETEST_FLAW"
	if flaw := os.Getenv(flawVariable); flaw != "" {
		store := &bucket.Bucket{PageSize: 2}
		suiteFor(store, &flawed{Bucket: store, flaw: flaw}, "").Run(t)
		return
	}
	for _, c := range []struct{ checks, flaw, want string }{
		{"Upload", "stores other bytes", "that are stored"},
		{"FailedUpload", "empties a file first", "kept/old.txt: got 0 bytes"},
		{"Source", "puts the source first", "did not win"},
		{"Source", "keeps an old type", "of an earlier one"},
		{"Pages", "loses an entry", "the files on all pages"},
		{"Pages", "repeats an entry", "the files on all pages"},
		{"Pages", "loses folders", "the folders on all pages"},
		{"Pages", "repeats a cursor", "repeats the cursor"},
		{"Pages", "never ends", "is not empty after"},
		{"Pages", "spends its cursors", "used again"},
		{"Deep", "is deep on one page", "not set on page 2"},
		{"Deep", "only claims depth", "the files of a deep listing"},
		{"Deep", "is always deep", "though Request.Deep is not"},
		{"Digest", "describes with a wrong digest", "from Stat:"},
		{"Digest", "gives a range's digest", "from a range"},
		{"Digest", "lists a wrong digest", "from the listing"},
		{"Digest", "keeps an old digest", "after an upload"},
		{"Open|Traits", "learns its traits late", "at first"},
		{"LiteralPaths", "cleans keys", "no key tree/sub/../a.txt"},
		{"LiteralPaths", "decodes keys twice", "no key tree/%61.txt"},
		{"LiteralUpload", "cleans new keys", "Stat of keys/one"},
		{"LiteralUpload", "cuts new keys", "keys/a?b=c#d: the server accepted the upload, but does not have the file"},
		{"NoFolders", "denies what is no key", "want a folder"},
		{"NoFolders", "takes any start for a folder", "of tre:"},
		{"Remove", "removes nothing", "old #1.txt: got <nil>"},
		{"Remove", "removes by prefix", ".bak: got 0 bytes"},
		{"Remove", "removes what a folder holds", "inner.txt: got 0 bytes"},
		{"Remove", "has its own error", "NoSuchKey"},
		{"Rename", "has its own error", "NoSuchKey"},
		{"Rename", "only copies", "draft #1.txt: got <nil>"},
		{"Rename", "does not replace", "published.txt: got 13 bytes"},
		{"Rename", "makes no folders", "no folder for the new name"},
		{"Rename", "clears the way first", "published.txt: got 0 bytes"},
	} {
		run := "-test.run=^" + t.Name() + "$/^(" + c.checks + ")$"
		t.Run(c.flaw, func(t *testing.T) {
			testenv.LongExcept(t, c.flaw, "stores other bytes", "loses an entry", "removes nothing")
			child := exec.CommandContext(t.Context(), os.Args[0], run)
			child.Env = append(os.Environ(), flawVariable+"="+c.flaw)
			output, err := child.CombinedOutput()
			if err == nil || !bytes.Contains(output, []byte(c.want)) {
				t.Errorf("got %v; want a failure with %q in:\n%s", err, c.want, output)
			}
		})
	}
}

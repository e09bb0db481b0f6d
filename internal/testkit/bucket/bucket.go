// Package bucket is one bucket of a [mem.Store], with what tests need besides: a hook
// before each call, small pages, and objects whose digest or media type is wrong.
//
// It has only the basic abilities, so that a test which overrides one method sees all the calls.
package bucket

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/mem"
	"github.com/fetch/fetch/uri"
)

// Bucket is the store, and its handler, for any scheme and host. The zero value is empty. It is safe for concurrent use.
type Bucket struct {
	// PageSize is the most entries on one page. The default is 1,000.
	PageSize int
	// Before, if set, sees each call first, and may fail it.
	Before func(method string, req *schemes.Request) error

	store mem.Store
}

// Object is what a key holds.
type Object struct {
	Data              []byte
	MediaType, Digest string
}

// modTime is that of every object. It is old, so that no version counts as too new to trust.
var modTime = time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)

// handler has the methods of mem's that a Bucket uses.
type handler interface {
	schemes.Handler
	schemes.Stater
	schemes.Lister
	schemes.Uploader
	schemes.Remover
	schemes.Renamer
}

func (b *Bucket) handler() handler {
	h, _ := b.store.New(new(schemes.Env)) // it never fails
	return h.(handler)
}

var root, _ = uri.Parser{Literal: true}.Parse("mem://bucket/")

func keyOf(u *uri.URL) string { return strings.Join(u.Segments(), "/") }

// inStore returns req for the same key in the store's one bucket.
func inStore(req *schemes.Request) *schemes.Request {
	moved := *req
	moved.URL = root.Join(keyOf(req.URL))
	return &moved
}

// header holds the object's type and digest as they are given, whether or not they are right.
func (o Object) header() http.Header {
	return http.Header{"Content-Type": {o.MediaType}, "X-Amz-Meta-Digest": {o.Digest}}
}

// describe converts the store's description.
func describe(info schemes.Info) schemes.Info {
	return schemes.Info{
		Size: info.Size, ModTime: modTime, MediaType: info.MediaType, Version: info.Version,
		Digest: cmp.Or(info.Metadata["digest"], info.Digest), Ranges: true,
	}
}

// New is a [schemes.Factory].
func (b *Bucket) New(*schemes.Env) (schemes.Handler, error) { return b, nil }

// Put stores an object, with its right digest unless it has one. It panics for a key that S3 would refuse.
func (b *Bucket) Put(key string, object Object) {
	req := schemes.Request{URL: root.Join(key), Header: object.header()}
	if err := b.handler().Upload(context.Background(), &schemes.UploadRequest{Request: req, Body: bytes.NewReader(object.Data), Size: -1}); err != nil {
		panic(err)
	}
}

// Get returns what a key holds.
func (b *Bucket) Get(key string) (Object, bool) {
	resp, err := b.handler().Open(context.Background(), &schemes.Request{URL: root.Join(key)})
	if err != nil {
		return Object{}, false
	}
	data, _ := io.ReadAll(resp.Body) // it is in memory
	info := describe(resp.Info)
	return Object{Data: data, MediaType: info.MediaType, Digest: info.Digest}, true
}

// Traits implements [schemes.Describer]. Unlike mem, a Bucket takes a login.
func (b *Bucket) Traits() schemes.Traits {
	return schemes.Traits{LiteralPaths: true, NoFolders: true, ManyConnections: true, Encrypted: true}
}

func (b *Bucket) admit(ctx context.Context, method string, req *schemes.Request) error {
	if ctx.Err() != nil || b.Before == nil {
		return ctx.Err()
	}
	return b.Before(method, req)
}

// Open implements [schemes.Handler].
func (b *Bucket) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	if err := b.admit(ctx, "Open", req); err != nil {
		return nil, err
	}
	resp, err := b.handler().Open(ctx, inStore(req))
	if err == nil {
		resp.Info = describe(resp.Info)
	}
	return resp, err
}

// Stat implements [schemes.Stater].
func (b *Bucket) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	if err := b.admit(ctx, "Stat", req); err != nil {
		return schemes.Info{}, err
	}
	info, err := b.handler().Stat(ctx, inStore(req))
	return describe(info), err
}

// List implements [schemes.Lister]. It cuts or joins the store's pages, whose cursor is the last key listed.
func (b *Bucket) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	if err := b.admit(ctx, "List", req); err != nil {
		return nil, err
	}
	listing, prefix, last := &schemes.Listing{Deep: req.Deep}, keyOf(req.URL.Join("")), ""
	for asked := inStore(req); ; {
		page, err := b.handler().List(ctx, asked)
		if err != nil {
			return nil, err
		}
		for _, entry := range page.Entries {
			if len(listing.Entries) == cmp.Or(b.PageSize, 1000) {
				listing.Next = last
				return listing, nil
			}
			name := entry.Name
			last = keyOf(entry.URL)
			if info, err := b.handler().Stat(ctx, &schemes.Request{URL: entry.URL}); err == nil && !entry.Mode.IsDir() {
				entry = describe(info)
			}
			entry.Name, entry.URL = name, req.URL.Join(last[len(prefix):])
			listing.Entries = append(listing.Entries, entry)
		}
		if asked.Cursor = page.Next; page.Next == "" {
			return listing, nil
		}
	}
}

// Upload implements [schemes.Uploader]. Of the fields and the source, it keeps only the media type.
func (b *Bucket) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	if err := b.admit(ctx, "Upload", &req.Request); err != nil {
		return err
	}
	bare := &schemes.UploadRequest{Request: *inStore(&req.Request), Body: req.Body, Size: req.Size, IfAbsent: req.IfAbsent}
	bare.Header = Object{MediaType: cmp.Or(req.Header.Get("Content-Type"), req.Source.MediaType)}.header()
	return b.handler().Upload(ctx, bare)
}

// Remove implements [schemes.Remover].
func (b *Bucket) Remove(ctx context.Context, req *schemes.Request) error {
	if err := b.admit(ctx, "Remove", req); err != nil {
		return err
	}
	return b.handler().Remove(ctx, inStore(req))
}

// Rename implements [schemes.Renamer].
func (b *Bucket) Rename(ctx context.Context, req *schemes.Request, to *uri.URL) error {
	if err := b.admit(ctx, "Rename", req); err != nil {
		return err
	}
	return b.handler().Rename(ctx, inStore(req), root.Join(keyOf(to)))
}

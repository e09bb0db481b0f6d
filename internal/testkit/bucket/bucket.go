// Package bucket is an object store in memory, written against the exported
// contract alone: keys and no folders, listings in pages, and digests.
package bucket

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Bucket is the store, and its handler. The zero value is empty. It is safe for concurrent use.
type Bucket struct {
	// PageSize is the most entries on one page. The default is 1,000.
	PageSize int
	// Before, if set, sees each call first, and may fail it.
	Before func(method string, req *schemes.Request) error

	// mu guards objects.
	mu      sync.Mutex
	objects map[string]Object
}

// Object is what a key holds.
type Object struct {
	Data              []byte
	MediaType, Digest string
}

// New is a [schemes.Factory].
func (b *Bucket) New(*schemes.Env) (schemes.Handler, error) { return b, nil }

// Put stores an object, with its right digest unless it has one.
func (b *Bucket) Put(key string, object Object) {
	object.Digest = cmp.Or(object.Digest, fmt.Sprintf("sha256:%x", sha256.Sum256(object.Data)))
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.objects == nil {
		b.objects = map[string]Object{}
	}
	b.objects[key] = object
}

// Get returns what a key holds.
func (b *Bucket) Get(key string) (Object, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	object, ok := b.objects[key]
	return object, ok
}

// Traits implements [schemes.Describer].
func (b *Bucket) Traits() schemes.Traits {
	return schemes.Traits{LiteralPaths: true, NoFolders: true, ManyConnections: true, Encrypted: true}
}

func keyOf(u *uri.URL) string { return strings.Join(u.Segments(), "/") }

func (o Object) describe() schemes.Info {
	return schemes.Info{
		Size: int64(len(o.Data)), ModTime: time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC),
		MediaType: o.MediaType, Version: o.Digest, Digest: o.Digest, Ranges: true,
	}
}

func (b *Bucket) admit(ctx context.Context, method string, req *schemes.Request) error {
	if ctx.Err() != nil || b.Before == nil {
		return ctx.Err()
	}
	return b.Before(method, req)
}

func (b *Bucket) find(ctx context.Context, method string, req *schemes.Request) (Object, error) {
	if err := b.admit(ctx, method, req); err != nil {
		return Object{}, err
	}
	object, ok := b.Get(keyOf(req.URL))
	if !ok {
		return Object{}, fs.ErrNotExist
	}
	return object, nil
}

// Open implements [schemes.Handler].
func (b *Bucket) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	object, err := b.find(ctx, "Open", req)
	if err != nil {
		return nil, err
	}
	offset := min(req.Offset, int64(len(object.Data)))
	body := io.NopCloser(bytes.NewReader(object.Data[offset:]))
	return &schemes.Response{Info: object.describe(), Body: body, Offset: offset, Steady: true}, nil
}

// Stat implements [schemes.Stater].
func (b *Bucket) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	object, err := b.find(ctx, "Stat", req)
	return object.describe(), err
}

// List implements [schemes.Lister]. As in a real store, what no key starts with lists as
// empty, and a folder lists its own marker, with no name.
func (b *Bucket) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	if err := b.admit(ctx, "List", req); err != nil {
		return nil, err
	}
	prefix := keyOf(req.URL)
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	listing, last := &schemes.Listing{Deep: req.Deep}, req.Cursor
	for _, key := range slices.Sorted(maps.Keys(b.objects)) {
		name, isBelow := strings.CutPrefix(key, prefix)
		entry := b.objects[key].describe()
		if folder, _, nested := strings.Cut(name, "/"); nested && !req.Deep {
			name, entry = folder+"/", schemes.Info{Size: -1, Mode: fs.ModeDir}
		}
		if !isBelow || prefix+name <= last {
			continue
		}
		if len(listing.Entries) == cmp.Or(b.PageSize, 1000) {
			listing.Next = last
			break
		}
		entry.Name, entry.URL = strings.TrimSuffix(name, "/"), req.URL.Join(name)
		listing.Entries, last = append(listing.Entries, entry), prefix+name
	}
	return listing, nil
}

// Upload implements [schemes.Uploader].
func (b *Bucket) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	if err := b.admit(ctx, "Upload", &req.Request); err != nil {
		return err
	}
	data, err := io.ReadAll(req.Body)
	if err == nil {
		b.Put(keyOf(req.URL), Object{Data: data, MediaType: cmp.Or(req.Header.Get("Content-Type"), req.Source.MediaType)})
	}
	return err
}

// Remove implements [schemes.Remover].
func (b *Bucket) Remove(ctx context.Context, req *schemes.Request) error {
	_, err := b.take(ctx, "Remove", req)
	return err
}

// Rename implements [schemes.Renamer].
func (b *Bucket) Rename(ctx context.Context, req *schemes.Request, to *uri.URL) error {
	object, err := b.take(ctx, "Rename", req)
	if err == nil {
		b.Put(keyOf(to), object)
	}
	return err
}

func (b *Bucket) take(ctx context.Context, method string, req *schemes.Request) (Object, error) {
	object, err := b.find(ctx, method, req)
	if err != nil {
		return Object{}, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.objects, keyOf(req.URL))
	return object, nil
}

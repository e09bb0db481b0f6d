package schemetest

import (
	"bytes"
	"context"
	"io"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
)

// digest checks those digests too that a client passes on unchecked.
func (f *fixture) digest(t *testing.T) {
	var offered bool
	check := func(from string, info fetch.Info, content []byte) {
		if info.Digest == "" {
			return
		}
		offered = true
		if err := f.verify(t, info.Digest, content); err != nil {
			t.Errorf("Info.Digest from %s: %v", from, err)
		}
	}
	check("Stat", f.described(t, large), f.files[large])
	check("Open", f.opened(t, large), f.files[large])
	check("a range", f.opened(t, large, fetch.WithRange(1<<20, 100)), f.files[large])
	if f.scheme.List {
		for info, err := range f.client.List(t.Context(), f.url("tree/"), fetch.WithRecursion()) {
			must(t, err)
			if !info.Mode.IsDir() {
				check("the listing of "+info.Name, info, f.files["tree/"+info.Name])
			}
		}
	}
	if !offered {
		t.Skip("the handler gives no digest")
	}
	if !f.uploads() {
		return
	}
	const name = "digests/replaced.txt"
	for _, content := range [][]byte{[]byte("first"), []byte("later")} {
		_, err := f.client.Upload(t.Context(), f.url(name), bytes.NewReader(content))
		must(t, err)
		check("Stat after an upload", f.described(t, name), content)
		check("Open after an upload", f.opened(t, name), content)
	}
}

func (f *fixture) described(t *testing.T, name string) fetch.Info {
	info, err := f.client.Stat(t.Context(), f.url(name))
	must(t, err)
	return info
}

func (f *fixture) opened(t *testing.T, name string, options ...fetch.Option) fetch.Info {
	r, err := f.client.Open(t.Context(), f.url(name), options...)
	must(t, err)
	defer r.Close()
	return r.Info()
}

// verify has a client check content against a digest.
func (f *fixture) verify(t *testing.T, digest string, content []byte) error {
	serve := func(context.Context, *schemes.Request) (*schemes.Response, error) {
		return &schemes.Response{Info: schemes.Info{Size: int64(len(content)), Digest: digest}, Body: io.NopCloser(bytes.NewReader(content))}, nil
	}
	return f.readFrom(t, serve, "")
}

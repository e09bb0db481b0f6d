// Command customscheme adds a scheme. The handler has no code for ranges,
// retries, checksums, limits or progress, and gets them all.
package main

import (
	"context"
	"io"
	"io/fs"
	"log"
	"os"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
)

// notes serves URLs such as note:greeting.
type notes map[string]string

func (n notes) New(*schemes.Env) (schemes.Handler, error) { return n, nil }

func (n notes) Open(_ context.Context, req *schemes.Request) (*schemes.Response, error) {
	text, ok := n[req.URL.Path()]
	if !ok {
		return nil, fs.ErrNotExist
	}
	return &schemes.Response{Info: schemes.Info{Size: int64(len(text))}, Body: io.NopCloser(strings.NewReader(text))}, nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	registry := fetch.NewRegistry()
	if err := registry.Register("note", notes{"greeting": "Hello, world\n"}.New); err != nil {
		return err
	}
	client, err := fetch.New(fetch.Config{Registry: registry})
	if err != nil {
		return err
	}
	defer client.Close()

	r, err := client.Open(ctx, "note:greeting", fetch.WithRange(7, 0))
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(os.Stdout, r)
	return err
}

package fetch_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"slices"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
)

// sortedKeys is an object store in which each key holds itself.
type sortedKeys []string

func (sortedKeys) Traits() schemes.Traits { return schemes.Traits{LiteralPaths: true, NoFolders: true} }

func (s sortedKeys) Open(_ context.Context, req *schemes.Request) (*schemes.Response, error) {
	key := strings.Join(req.URL.Segments(), "/")
	if !slices.Contains(s, key) {
		return nil, fs.ErrNotExist
	}
	return &schemes.Response{Info: schemes.Info{Size: int64(len(key))}, Body: io.NopCloser(strings.NewReader(key))}, nil
}

// List gives one key on each page.
func (s sortedKeys) List(_ context.Context, req *schemes.Request) (*schemes.Listing, error) {
	prefix := strings.Join(req.URL.Join("").Segments(), "/")
	page := &schemes.Listing{Deep: req.Deep}
	i := slices.IndexFunc(s, func(key string) bool { return key > req.Cursor && strings.HasPrefix(key, prefix) })
	if i < 0 {
		return page, nil
	}
	name := s[i][len(prefix):]
	if slash := strings.Index(name, "/"); slash >= 0 && !req.Deep {
		name = name[:slash+1] // a folder
	}
	page.Entries = []schemes.Info{{Name: name, URL: req.URL.Join(name), Size: -1}}
	page.Next = s[i]
	return page, nil
}

// A store says that it has keys and no folders, and lists them in pages.
func ExampleClient_List_store() {
	store := sortedKeys{"logs/dt=10%3A00/part#1", "logs/dt=10%3A00/part#2", "readme"}
	registry := fetch.NewRegistry()
	err := registry.Register("store", func(*schemes.Env) (schemes.Handler, error) { return store, nil })
	if err != nil {
		log.Fatal(err)
	}
	client, err := fetch.New(fetch.Config{Registry: registry})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	for info, err := range client.List(context.Background(), "store://bucket/logs", fetch.WithRecursion()) {
		fmt.Println(info.URL, info.Mode.IsDir(), err)
	}
	info, err := client.Stat(context.Background(), "store://bucket/logs")
	fmt.Println(info.Name, info.Mode.IsDir(), err)
	// Output:
	// store://bucket/logs/dt=10%3A00/ true <nil>
	// store://bucket/logs/dt=10%3A00/part#1 false <nil>
	// store://bucket/logs/dt=10%3A00/part#2 false <nil>
	// logs true <nil>
}

package iofs_test

import (
	"context"
	"fmt"
	"io/fs"
	"log"
	"testing/fstest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes/iofs"
)

func Example() {
	files := fstest.MapFS{"pub/a.txt": {Data: []byte("hello")}}
	registry := fetch.NewRegistry()
	if err := registry.Register("mem", iofs.Config{FS: files}.New); err != nil {
		log.Fatal(err)
	}
	client, err := fetch.New(fetch.Config{Registry: registry})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	for info, err := range client.List(context.Background(), "mem:///pub/") {
		fmt.Println(info.URL, info.Size, err)
	}
	remote, err := client.FS(context.Background(), "mem:///pub/")
	if err != nil {
		log.Panic(err)
	}
	content, err := fs.ReadFile(remote, "a.txt")
	fmt.Println(string(content), err)
	// Output:
	// mem:///pub/a.txt 5 <nil>
	// hello <nil>
}

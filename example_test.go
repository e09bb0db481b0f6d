package fetch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing/fstest"

	"github.com/fetch/fetch"
)

// startServer stands for a server elsewhere.
func startServer() *httptest.Server {
	return httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"pub/a.txt":      {Data: []byte("hello\n")},
		"pub/docs/b.txt": {Data: []byte("world\n")},
	}))
}

func ExampleOpen() {
	r, err := fetch.Open(context.Background(), "data:text/plain,hello")
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	fmt.Println(r.Info().MediaType, string(content), err)
	// Output: text/plain hello <nil>
}

func ExampleDownload() {
	server := startServer()
	defer server.Close()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	sum, _ := fetch.ParseChecksum("sha256:5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03")
	for range 2 {
		result, err := fetch.Download(context.Background(), server.URL+"/pub/a.txt", filepath.Join(dir, "a.txt"), fetch.WithChecksum(sum))
		fmt.Println(result.Status, result.Bytes, err)
	}
	// Output:
	// saved 6 <nil>
	// unchanged 0 <nil>
}

func ExampleClient_DownloadAll() {
	server := startServer()
	defer server.Close()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	client, _ := fetch.New(fetch.Config{})
	defer client.Close()
	jobs := []fetch.Job{{URL: server.URL + "/pub/a.txt"}, {URL: server.URL + "/pub/missing.txt"}}
	for result := range client.DownloadAll(context.Background(), slices.Values(jobs), fetch.WithDir(dir)) {
		fmt.Println(result.Index, result.Status, errors.Is(result.Err, fs.ErrNotExist))
	}
	// Unordered output:
	// 0 saved false
	// 1 failed true
}

func ExampleClient_List() {
	server := startServer()
	defer server.Close()

	client, _ := fetch.New(fetch.Config{})
	defer client.Close()
	for info, err := range client.List(context.Background(), server.URL+"/pub/**/*.txt", fetch.WithGlob()) {
		fmt.Println(info.Name, err)
	}
	// Output:
	// a.txt <nil>
	// docs/b.txt <nil>
}

func ExampleUntrusted() {
	client, _ := fetch.New(fetch.Config{Policy: fetch.Untrusted()})
	defer client.Close()
	_, err := client.Open(context.Background(), "file:///home/ann/notes.txt")
	fmt.Println(errors.Is(err, fetch.ErrBlocked), err)
	// Output: true open file:///home/ann/notes.txt: the policy allows only http, https URLs
}

package fetch_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/fetch/fetch"
)

// A sync reports its totals, also when it has nothing to copy.
func ExampleWithProgress() {
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	source, target := filepath.Join(dir, "source"), filepath.Join(dir, "target")
	_ = os.CopyFS(source, fstest.MapFS{"a.txt": {Data: []byte("hello\n")}, "docs/b.txt": {Data: []byte("world\n")}})
	client, err := fetch.New(fetch.Config{CacheDir: filepath.Join(dir, "cache")})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	progress := fetch.WithProgress(func(p fetch.Progress) {
		if p.FilesDone == p.Files { // a display would draw every report, and show a total once it is not -1
			fmt.Printf("%d/%d files, %d/%d bytes\n", p.FilesDone, p.Files, p.BytesDone, p.Bytes)
		}
	})
	for range 2 {
		statuses := map[fetch.Status]int{}
		for result := range client.Sync(context.Background(), source, target, progress) {
			statuses[result.Status]++
		}
		fmt.Println(statuses)
	}
	// Output:
	// 2/2 files, 12/12 bytes
	// map[saved:2]
	// 2/2 files, 12/12 bytes
	// map[unchanged:2]
}

// Command ftpwalk walks an FTP server, or any URL that can be listed, as an fs.FS.
//
//	go run ./examples/ftpwalk URL
package main

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"

	"github.com/fetch/fetch"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: ftpwalk URL")
	}
	if err := printSizes(context.Background(), os.Stdout, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func printSizes(ctx context.Context, w io.Writer, url string) error {
	client, err := fetch.New(fetch.Config{})
	if err != nil {
		return err
	}
	defer client.Close()

	remote, err := client.FS(ctx, url)
	if err != nil {
		return err
	}
	return fs.WalkDir(remote, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			_, err = fmt.Fprintf(w, "%d %q\n", info.Size(), path)
		}
		return err
	})
}

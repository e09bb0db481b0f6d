// Command remotezip prints one member of a remote zip, and fetches little else.
//
//	go run ./examples/remotezip URL MEMBER
package main

import (
	"archive/zip"
	"context"
	"io"
	"log"
	"os"

	"github.com/fetch/fetch"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: remotezip URL MEMBER")
	}
	if err := printMember(context.Background(), os.Stdout, os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func printMember(ctx context.Context, w io.Writer, url, name string) error {
	client, err := fetch.New(fetch.Config{})
	if err != nil {
		return err
	}
	defer client.Close()

	r, err := client.OpenReaderAt(ctx, url)
	if err != nil {
		return err
	}
	defer r.Close()
	archive, err := zip.NewReader(r, r.Size())
	if err != nil {
		return err
	}
	member, err := archive.Open(name)
	if err != nil {
		return err
	}
	defer member.Close()
	_, err = io.Copy(w, member)
	return err
}

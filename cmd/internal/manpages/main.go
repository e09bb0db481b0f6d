// Command manpages writes the command's manual pages into a folder, for a release.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/fetch/fetch/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manpages FOLDER")
	}
	if err := write(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func write(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root := cli.Command()
	root.DisableAutoGenTag = true
	return doc.GenManTree(root, &doc.GenManHeader{Source: "fetch", Manual: "User Commands"}, dir)
}

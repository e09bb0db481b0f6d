// Command tour starts local servers, and opens a URL of each built-in scheme.
// It needs no network.
package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/fetch/fetch"
)

func main() {
	if err := tour(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func tour(ctx context.Context) error {
	local, err := startServers()
	if err != nil {
		return err
	}
	defer local.stop()

	// fetch.Open would do, but for the local servers' own certificate.
	client, err := fetch.New(fetch.Config{TLS: local.trust, Proxy: "direct"})
	if err != nil {
		return err
	}
	defer client.Close()

	for _, url := range append(local.urls, "data:,Hello%20from%20a%20URL", "mailto:ann@example.org?subject=Hello%20by%20mail") {
		r, err := client.Open(ctx, url)
		if err != nil {
			return err
		}
		line, err := greeting(r)
		r.Close()
		if err != nil {
			return err
		}
		fmt.Printf("%-7s %s\n", r.Info().URL.Scheme(), line)
	}
	return nil
}

func greeting(r io.Reader) (found string, _ error) {
	lines := bufio.NewScanner(r)
	for lines.Scan() {
		if strings.Contains(lines.Text(), "Hello") {
			found = lines.Text()
		}
	}
	return found, lines.Err()
}

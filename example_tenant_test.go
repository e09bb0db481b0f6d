package fetch_test

import (
	"compress/gzip"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes/mem"
)

// exampleClient has a store in memory for each of the schemes.
func exampleClient(schemes ...string) (*fetch.Client, error) {
	registry := fetch.NewRegistry()
	for _, scheme := range schemes {
		if err := registry.Register(scheme, new(mem.Store).New); err != nil {
			return nil, err
		}
	}
	return fetch.New(fetch.Config{Registry: registry})
}

// writeReport publishes all of the rows, or nothing.
func writeReport(ctx context.Context, client *fetch.Client, url string, rows [][]string) error {
	w, err := client.Create(ctx, url, fetch.WithHeader("Content-Type", "application/gzip"))
	if err != nil {
		return err
	}
	defer w.Close() // after an early return, this discards the file

	packed := gzip.NewWriter(w)
	table := csv.NewWriter(packed)
	for _, row := range rows {
		if len(row) != 2 {
			return fmt.Errorf("a row has %d fields", len(row))
		}
		if err := table.Write(row); err != nil {
			return err
		}
	}
	table.Flush()
	if err := errors.Join(table.Error(), packed.Close()); err != nil {
		return err
	}
	_, err = w.Commit()
	return err
}

// Only Commit publishes the file, so an error halfway leaves nothing behind.
func ExampleClient_Create() {
	client, err := exampleClient("s3")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()
	ctx, url := context.Background(), "s3://reports/sales.csv.gz"

	fmt.Println(writeReport(ctx, client, url, [][]string{{"tea", "3"}, {"coffee"}}))
	_, err = client.Stat(ctx, url)
	fmt.Println("missing:", errors.Is(err, fs.ErrNotExist))

	fmt.Println(writeReport(ctx, client, url, [][]string{{"tea", "3"}, {"coffee", "4"}}))
	info, err := client.Stat(ctx, url)
	fmt.Println(info.MediaType, err)
	// Output:
	// a row has 1 fields
	// missing: true
	// <nil>
	// application/gzip <nil>
}

// Each tenant has a bucket "inbox" in an account of its own, which is copied to the service's store. That
// has a scheme of its own, "lake", so no tenant's handler serves it.
func ExampleWithHandler() {
	client, err := exampleClient("s3", "lake")
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()
	ctx := context.Background()

	for _, name := range []string{"ann", "bob"} {
		// In production: fetch.WithHandler("s3", s3.Config{Endpoint: endpoint, Credentials: credentials}.New)
		tenant := fetch.WithHandler("s3", new(mem.Store).New)
		if _, err := client.Upload(ctx, "s3://inbox/"+name+".csv", strings.NewReader("tea,3\n"), tenant); err != nil {
			fmt.Println(err)
			return
		}
		for result := range client.CopyAll(ctx, []string{"s3://inbox/"}, "lake://raw/"+name+"/", tenant, fetch.WithRecursion()) {
			fmt.Println(result.Status, result.URL, result.Err)
		}
	}
	// Output:
	// saved lake://raw/ann/ann.csv <nil>
	// saved lake://raw/bob/bob.csv <nil>
}

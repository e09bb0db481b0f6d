package mem_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes/mem"
)

// publish is the code under test. In production, its client has the s3 handler.
func publish(ctx context.Context, client *fetch.Client, day, report string) error {
	_, err := client.Upload(ctx, "s3://reports/day="+day+"/sales.csv", strings.NewReader(report),
		fetch.WithHeader("Content-Type", "text/csv"),
		fetch.WithHeader("X-Amz-Meta-Day", day),
		fetch.WithIfExists(fetch.Fail))
	return err
}

// A test gives the code a client whose s3 is in memory, and then looks at what was stored.
func Example() {
	var store mem.Store
	registry := fetch.NewRegistry()
	if err := registry.Register("s3", store.New); err != nil {
		fmt.Println(err)
		return
	}
	client, err := fetch.New(fetch.Config{Registry: registry})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()
	ctx := context.Background()

	if err := publish(ctx, client, "2026-03-01", "tea,3\n"); err != nil {
		fmt.Println(err)
		return
	}
	err = publish(ctx, client, "2026-03-01", "coffee,4\n")
	fmt.Println("a second report is refused:", errors.Is(err, fs.ErrExist))

	info, err := client.Stat(ctx, "s3://reports/day=2026-03-01/sales.csv")
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(info.Size, info.MediaType, info.Metadata["day"])
	// Output:
	// a second report is refused: true
	// 6 text/csv 2026-03-01
}

package fetch_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

// table is a served file of columns.
type table struct {
	*fetch.ReaderAt
	server  *webtest.Server
	content []byte
}

func openTable(t *testing.T, size int, options ...fetch.Option) (table, error) {
	content := testfile.Random(1, size)
	server := webtest.Start(t, webtest.Content(content, `"1"`))
	client, err := fetch.New(fetch.Config{Proxy: "direct"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	r, err := client.OpenReaderAt(t.Context(), server.URL+"/a.parquet", options...)
	return table{r, server, content}, err
}

func (tb table) read(t *testing.T, offset, length int) {
	got := make([]byte, length)
	_, err := tb.ReadAt(got, int64(offset))
	if err != nil || !bytes.Equal(got, tb.content[offset:offset+length]) {
		t.Errorf("%d bytes at %d: got %v, or the wrong ones", length, offset, err)
	}
}

func (tb table) cost(t *testing.T) (requests, moved int) {
	for _, req := range tb.server.Requests("GET") {
		var first, last int
		if _, err := fmt.Sscanf(req.Header.Get("Range"), "bytes=%d-%d", &first, &last); err != nil {
			t.Fatal(err)
		}
		requests++
		moved += last + 1 - first
	}
	return requests, moved
}

func TestReaderAtReadsColumnsInParallel(t *testing.T) {
	const columns, length = 8, 4 << 20
	tb, err := openTable(t, (columns+1)*length)
	if err != nil {
		t.Fatal(err)
	}
	defer tb.Close()
	var readers sync.WaitGroup
	for column := range columns {
		readers.Go(func() { tb.read(t, 4+column*length, length) })
	}
	readers.Wait()
	if _, moved := tb.cost(t); moved > columns*length*5/4 {
		t.Errorf("moved %d bytes", moved)
	}
}

func TestReaderAtReadsAheadOfColumnsInTurn(t *testing.T) {
	const columns, length, step = 4, 8 << 20, 4 << 10
	for cache, most := range map[int64]int{0: 1 + columns*7, 32 << 20: 1 + columns*6} {
		tb, err := openTable(t, columns*length, fetch.WithCache(cache))
		if err != nil {
			t.Fatal(err)
		}
		for at := 0; at < length; at += step {
			for column := range columns {
				tb.read(t, column*length+at, step)
			}
		}
		tb.Close()
		if requests, _ := tb.cost(t); requests > most {
			t.Errorf("with a cache of %d: got %d requests; want at most %d", cache, requests, most)
		}
	}
}

func TestWithCacheRefusesANegativeSize(t *testing.T) {
	if _, err := openTable(t, 1, fetch.WithCache(-1)); !errors.Is(err, fs.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

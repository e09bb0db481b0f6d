package rowlimit_test

import (
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestEntriesHoldNoMoreThanTheirBudget(t *testing.T) {
	const limit = 4 << 20
	folder, _ := uri.Parse("https://example.org/pub/")
	for _, stem := range []string{"a", strings.Repeat("a", 1000), strings.Repeat("é ", 100)} {
		entries, before := rowlimit.Entries{Budget: rowlimit.Budget{Limit: limit}}, liveHeap()
		var err error
		for i := 0; err == nil; i++ {
			name, _, _ := strings.Cut(fmt.Sprintf("%s%d\t%2000s", stem, i, "the rest of its line"), "\t")
			err = entries.Add(schemes.Info{URL: folder.Join(name), Name: name, MediaType: "text/plain"})
		}
		held := liveHeap() - before
		if held > limit || held < limit/2 || entries.All[7].Name != stem+"7" {
			t.Errorf("%d entries such as %.20q hold %d bytes", len(entries.All), entries.All[7].Name, held)
		}
		if !errors.Is(err, schemes.ErrTooLarge) || !strings.Contains(err.Error(), "limit of 4 MiB") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAppendStopsAtTheLimitOfEntries(t *testing.T) {
	var budget rowlimit.Budget
	var rows []byte
	var err error
	for err == nil {
		rows, err = rowlimit.Append(&budget, rows, 0, 0)
	}
	if len(rows) != rowlimit.MaxEntries || !errors.Is(err, rowlimit.ErrTooMany) {
		t.Errorf("after %d rows: %v", len(rows), err)
	}
}

func TestConvertKeepsEveryRowOrRefusesAll(t *testing.T) {
	names := make([]string, 10_000)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	long, _ := uri.Parse("ftp://host/" + strings.Repeat("x", 1<<20))
	_, err := rowlimit.Convert(names, func(name string) schemes.Info { return schemes.Info{URL: long, Name: name} })
	if !errors.Is(err, schemes.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	folder, _ := uri.Parse("ftp://host/")
	entries, err := rowlimit.Convert(names, func(name string) schemes.Info { return schemes.Info{URL: folder.Join(name), Name: name} })
	if err != nil || len(entries) != len(names) {
		t.Fatalf("got %d entries, %v", len(entries), err)
	}
	for i, entry := range entries {
		if entry.Name != strconv.Itoa(i) {
			t.Fatalf("entry %d is %q", i, entry.Name)
		}
	}
}

func TestIndexFindsEachRowAndNoOther(t *testing.T) {
	var keys []string
	index := rowlimit.NewIndex(func(row int) string { return keys[row] })
	for i := range 1000 {
		keys = append(keys, strconv.Itoa(i))
		index.Extend()
	}
	for i, key := range keys {
		if row, found := index.Find(key); !found || row != i || index.Has("-"+key) {
			t.Fatalf("%s: got %d, %t", key, row, found)
		}
	}
}

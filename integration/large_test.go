package integration

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/disk/bypass"
	"github.com/fetch/fetch/internal/testkit/bucket"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
	"github.com/fetch/fetch/schemes"
)

// Where the disk allows it and the machine is fast enough, these bytes bypass the page cache.
func TestALargeFastFileIsCutResumedSplitAndVerified(t *testing.T) {
	testenv.Long(t)
	content := testfile.Random(1, bypass.MinSize+12345)
	const cut = 30<<20 + 999
	whole := webtest.Content(content, `"1"`)
	for _, segments := range []int{1, 3} {
		server := webtest.Start(t, inSequence(cutAfter(cut, whole), whole))
		path := filepath.Join(leavePart(t, server.URL), "f")
		result, err := newClient(t, fetch.Config{}).Download(t.Context(), server.URL, path, fetch.WithSegments(segments), fetch.WithChecksum(sha256Of(content)))
		must(t, err)
		saved, err := os.ReadFile(path)
		must(t, err)
		if !bytes.Equal(saved, content) || result.Status != fetch.Resumed || result.Bytes != int64(len(content)-cut) {
			t.Errorf("in %d segments: %s after %d bytes, and equal: %t", segments, result.Status, result.Bytes, bytes.Equal(saved, content))
		}
	}
}

// concurrency counts the requests that run at once.
type concurrency struct {
	mu            sync.Mutex
	running, most int
}

// request stands for one that takes a second.
func (l *concurrency) request() {
	l.add(1)
	time.Sleep(time.Second)
	l.add(-1)
}

func (l *concurrency) add(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running += n
	l.most = max(l.most, l.running)
}

func TestAStoreGetsMoreConnectionsUnlessTheyAreSet(t *testing.T) {
	for _, test := range []struct {
		name              string
		connections, size int
		uploads           bool
		want              int
	}{
		{"by default", 0, 1, false, 160},
		{"as set", 5, 1, false, 5},
		{"for slight uploads", 0, 1, true, 160},
		{"but not for uploads that fill memory", 0, 300 << 10, true, 8},
	} {
		synctest.Test(t, func(t *testing.T) {
			var load concurrency
			store := &bucket.Bucket{Before: func(method string, _ *schemes.Request) error {
				if method == "Open" || method == "Upload" {
					load.request()
				}
				return nil
			}}
			files := testfile.Tree{}
			for i := range 2*test.want + 100 {
				name := fmt.Sprint(i)
				files[name] = string(make([]byte, test.size))
				if !test.uploads {
					store.Put(name, bucket.Object{Data: []byte(files[name])})
				}
			}
			from, to := "store://b/", t.TempDir()
			if test.uploads {
				from, to = files.Write(t, to), from
			}
			registry := fetch.NewRegistry()
			must(t, registry.Register("store", store.New))
			_, err := tally(newClient(t, fetch.Config{Registry: registry, Connections: test.connections, CacheDir: t.TempDir()}).Sync(t.Context(), from, to))
			if err != nil || load.most != test.want {
				t.Errorf("%s: %d at once, want %d (%v)", test.name, load.most, test.want, err)
			}
		})
	}
}

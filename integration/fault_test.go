package integration

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testfile"
	"github.com/fetch/fetch/internal/testserver/ftptest"
	"github.com/fetch/fetch/internal/testserver/webtest"
)

var (
	trials    = flag.Int("trials", 200, "how many trials TestFaults makes")
	firstSeed = flag.Int("seed", 0, "the seed of its first trial")
)

// unreliable is one file on a server that misbehaves at random. Its versions
// have one size, and differ in every part, so that no splice can hide.
type unreliable struct {
	mu      sync.Mutex
	random  *rand.Rand
	size    int
	version int
	// calm turns the faults off.
	calm, tagged bool
}

const versions = 4

func (u *unreliable) content(version int) []byte { return big[version:][:u.size] }

func (u *unreliable) isOneVersion(got []byte, prefix bool) bool {
	for version := range versions {
		if want := u.content(version); bytes.Equal(got, want) || prefix && bytes.HasPrefix(want, got) {
			return true
		}
	}
	return false
}

type fault int

const (
	cut fault = iota
	stall
	refusal
	ignoredRange
	shiftedRange
	silence
	change
	// Numbers from change up to this give no fault.
	faultOdds = 12
)

// draw picks the next request's fault, and the offset at which it strikes.
func (u *unreliable) draw() (f fault, at, version int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if f = fault(u.random.IntN(faultOdds)); u.calm {
		f = faultOdds
	}
	if f == change {
		u.version = min(u.version+1, versions-1)
	}
	return f, u.random.IntN(u.size), u.version
}

func modTimeOf(version int) time.Time { return testfile.Old.Add(time.Duration(version) * time.Minute) }

func (u *unreliable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f, at, version := u.draw()
	if u.tagged {
		w.Header().Set("Etag", fmt.Sprintf(`"%d"`, version))
	}
	handler := withoutFields(modified(u.content(version), modTimeOf(version)), "If-Range")
	switch f {
	case cut:
		handler = cutAfter(at, handler)
	case stall:
		handler = stallAfter(at, handler)
	case refusal:
		handler = reply(500+at%4, nil)
	case ignoredRange:
		handler = withoutFields(handler, "Range")
	case shiftedRange:
		handler = ifAsked("Range", withRange(handler, fmt.Sprintf("bytes=%d-", at)), handler)
	case silence:
		handler = hangUp
	}
	handler(w, r)
}

// serveFTP changes the file only before SIZE: FTP names no version with a transfer.
func (u *unreliable) serveFTP() script {
	type plan struct {
		fault       fault
		at, version int
	}
	var plans sync.Map
	return func(s *ftptest.Session, verb, _ string) bool {
		if verb == "SIZE" {
			f, at, version := u.draw()
			plans.Store(s, plan{f, at, version})
			return s.Reply("213 %d", u.size)
		}
		stored, _ := plans.Load(s)
		switch p, _ := stored.(plan); {
		case verb == "MDTM":
			return s.Reply("213 %s", modTimeOf(p.version).Format("20060102150405"))
		case verb == "REST" && p.fault == ignoredRange:
			return s.Reply("554 No.")
		case verb != "RETR":
			return false
		case p.fault == refusal:
			return s.Reply("450 Busy.")
		default:
			return transfer(s, u.content(p.version)[s.Offset:], p.fault, p.at)
		}
	}
}

func transfer(s *ftptest.Session, content []byte, f fault, at int) bool {
	if f == cut || f == stall || f == silence {
		content = content[:min(at, len(content))]
	}
	err := s.Transfer(func(data io.ReadWriter) error {
		_, err := data.Write(content)
		if f == stall {
			_, _ = data.Read(make([]byte, 1))
		}
		return err
	})
	switch {
	case f == silence:
		s.Hangup()
	case err != nil, f == cut && at%2 == 0:
		s.Reply("426 Aborted.")
	default:
		s.Reply("226 Done.")
	}
	return true
}

// TestFaults mixes cuts, stalls, refusals, ignored and shifted ranges, a source
// that changes, and kills. Each outcome must be exactly one version, or an error
// with the old file intact; and once the faults stop, a last run must succeed.
func TestFaults(t *testing.T) {
	var mu sync.Mutex
	outcomes := map[string]int{}
	var running errgroup.Group
	running.SetLimit(16)
	for seed := *firstSeed; seed < *firstSeed+*trials && !t.Failed(); seed++ {
		running.Go(func() error {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				trial(t, uint64(seed), func(outcome string) {
					mu.Lock()
					defer mu.Unlock()
					outcomes[outcome]++
				})
			})
			return nil
		})
	}
	_ = running.Wait()
	t.Log(outcomes)
}

func trial(t *testing.T, seed uint64, count func(outcome string)) {
	random := rand.New(rand.NewPCG(seed, 1))
	u := &unreliable{random: rand.New(rand.NewPCG(seed, 2)), size: []int{1000, 70_000, 1_500_000}[random.IntN(3)], tagged: random.IntN(2) == 0}
	var url string
	switch seed % 3 {
	case 0:
		url = webtest.Start(t, u.ServeHTTP).URL
	case 1:
		url = webtest.StartTLS(t, u.ServeHTTP).URL
	default:
		url = startFTP(t, nil, ftptest.Config{Script: u.serveFTP()}).URL + "f"
	}
	client := newClient(t, fetch.Config{Attempts: 2 + random.IntN(4), StallTimeout: 150 * time.Millisecond})
	segments := fetch.WithSegments(1 + 3*random.IntN(2))

	got, err := readAll(t.Context(), client, url, segments)
	if count(fmt.Sprint("Open succeeded: ", err == nil)); !u.isOneVersion(got, err != nil) {
		t.Fatalf("Open gave %d bytes of no one version, and %v", len(got), err)
	}

	dir, old := testfile.Tree{"f": "old"}.Write(t, t.TempDir()), []byte("old")
	for range 3 {
		result, remains := downloadUntilKilled(t, client, url, dir, random.Int64N(2*int64(u.size)), segments)
		count(string(result.Status))
		got, _ := os.ReadFile(filepath.Join(dir, "f"))
		if result.Err != nil && !bytes.Equal(got, old) || result.Err == nil && !u.isOneVersion(got, false) {
			t.Fatalf("got %+v, and %d bytes of no one version", result, len(got))
		}
		if remains != nil {
			count("killed")
			dir = remains.Write(t, t.TempDir())
		} else {
			old = got
		}
	}

	u.mu.Lock()
	u.calm = true
	last := u.content(u.version)
	u.mu.Unlock()
	wantDownload(t, newClient(t, fetch.Config{}), url, dir, last, segments)
}

// downloadUntilKilled interrupts a download at an offset. At an odd one, it
// returns the files as they stood at that moment, which is what a kill leaves.
func downloadUntilKilled(t *testing.T, c *fetch.Client, url, dir string, at int64, option fetch.Option) (result fetch.Result, remains testfile.Tree) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var once sync.Once
	result, _ = c.Download(ctx, url, filepath.Join(dir, "f"), option, fetch.WithProgress(func(p fetch.Progress) {
		if p.Done > at {
			once.Do(func() {
				if at%2 == 1 {
					remains = snapshot(dir)
				}
				cancel()
			})
		}
	}))
	return result, remains
}

// snapshot reads the record first, so that it claims no more than the part holds.
func snapshot(dir string) testfile.Tree {
	tree := testfile.Tree{}
	for _, name := range []string{"f.fetch-record", "f.fetch-part", "f"} {
		if content, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			tree[name] = string(content)
		}
	}
	return tree
}

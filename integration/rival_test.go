package integration

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

// This file has the rules on runs that write or remove the same files at once.

// overtaken is a source that lets another writer create the target just as it is read to its end.
type overtaken struct {
	io.Reader
	rival func()
}

func (o overtaken) Read(p []byte) (int, error) {
	n, err := o.Reader.Read(p)
	if errors.Is(err, io.EOF) {
		o.rival()
	}
	return n, err
}

func TestIfExistsHoldsAgainstAnotherWriter(t *testing.T) {
	onEachPair(t, onlyLocal, []string{"local", "ftp", "sftp", "webdav", "s3"}, func(p pair) {
		p.to.load(testfile.Tree{"old": "old"})
		for _, c := range []struct {
			name   string
			choice fetch.IfExists
			want   fetch.Status
		}{{"fail", fetch.Fail, fetch.Failed}, {"skip", fetch.Skip, fetch.Skipped}, {"rename", fetch.Rename, fetch.Saved}} {
			source := overtaken{strings.NewReader("ours"), sync.OnceFunc(func() { p.to.load(testfile.Tree{c.name: "theirs"}) })}
			result, _ := p.client(2).Upload(p.Context(), asURL(p, p.to.url)+"/"+c.name, source, fetch.WithIfExists(c.choice))
			if result.Status != c.want || c.want == fetch.Failed && !errors.Is(result.Err, fs.ErrExist) {
				p.Errorf("%s: got %+v", c.name, result)
			}
		}
		p.to.check(testfile.Tree{"old": "old", "fail": "theirs", "skip": "theirs", "rename": "theirs", "rename.1": "ours"})
	})
}

func TestARenameThatAnotherOverwritesAtOnceTakesTheNextName(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	rival := sync.OnceFunc(func() { testfile.Tree{"f": "them"}.Write(t, dir) })
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		reply := httptest.NewRecorder()
		webtest.DAV(dir)(reply, r)
		if testfile.Read(t, dir)["f"] == "ours" {
			rival()
		}
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = reply.Body.WriteTo(w)
	})
	_, err := newClient(t, fetch.Config{}).Upload(t.Context(), server.URL+"/f", strings.NewReader("ours"), fetch.WithIfExists(fetch.Rename))
	must(t, err)
	testfile.Tree{"f": "them", "f.1": "ours"}.Check(t, dir)
}

// Like Apache, this server looks for a file some time before it renames. It has no folder when it is first asked.
func TestRivalUploadsAreSerializedOnAServerWhoseMoveIsNotAtomic(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	var moves atomic.Int32
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		_, to, _ := strings.Cut(r.Header.Get("Destination"), r.Host)
		_, err := os.Stat(filepath.Join(dir, to))
		switch {
		case r.Method == http.MethodOptions:
			w.Header().Set("Dav", "1")
			w.Header().Set("Allow", "OPTIONS,MKCOL,PUT,LOCK")
		case r.Method == "MOVE" && err != nil:
			time.Sleep(time.Duration(moves.Add(1)) * 100 * time.Millisecond)
			must(t, os.Rename(filepath.Join(dir, r.URL.Path), filepath.Join(dir, to)))
			w.WriteHeader(http.StatusCreated)
		default:
			webtest.DAV(dir)(w, r)
		}
	})
	var running sync.WaitGroup
	for _, content := range []string{"1", "2"} {
		running.Go(func() {
			if _, err := newClient(t, fetch.Config{}).Upload(t.Context(), server.URL+"/f", strings.NewReader(content), fetch.WithIfExists(fetch.Rename)); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	if got := slices.Sorted(maps.Values(testfile.Read(t, dir))); !slices.Equal(got, []string{"1", "2"}) || moves.Load() != 2 {
		t.Errorf("got %q, after %d moves", got, moves.Load())
	}
}

func TestAnOvertakenSyncLeavesNoPartFile(t *testing.T) {
	onEachPair(t, []string{"local", "ftp", "sftp", "webdav", "s3"}, onlyLocal, func(p pair) {
		files := testfile.Tree{"f": "the same bytes"}
		p.from.load(files)
		rival := sync.OnceFunc(func() { p.to.load(files) })
		p.want(statuses{fetch.Unchanged: 1}, fetch.WithProgress(func(fetch.Progress) { rival() }))
		p.to.check(files)
	})
}

// A server checks the condition of a DELETE first, and a missing file satisfies none.
func TestAMoveSucceedsIfAnotherRemovesTheSourceFirst(t *testing.T) {
	t.Parallel()
	from, to := t.TempDir(), t.TempDir()
	files := testfile.Tree{"f": "1"}
	files.Write(t, from)
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodDelete {
			webtest.DAV(from)(w, r)
			return
		}
		must(t, os.Remove(filepath.Join(from, "f")))
		w.WriteHeader(http.StatusPreconditionFailed)
	})
	got, err := tally(newClient(t, fetch.Config{}).Sync(t.Context(), server.URL+"/", to, fetch.WithMove()))
	if want := (statuses{fetch.Saved: 1, fetch.Deleted: 1}); err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
	files.Check(t, to)
}

func TestRivalLocksKeepEachOthersPins(t *testing.T) {
	t.Parallel()
	const rivals = 4
	var allReading, running sync.WaitGroup
	allReading.Add(rivals)
	server := webtest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		allReading.Done()
		allReading.Wait()
		webtest.Content([]byte(r.URL.Path), `"1"`)(w, r)
	})
	path := filepath.Join(t.TempDir(), "fetch.lock")
	for i := range rivals {
		running.Go(func() {
			if _, err := tally(newClient(t, fetch.Config{}).Lock(t.Context(), path, jobs(fmt.Sprint(server.URL, "/", i)))); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	if lock := testfile.Read(t, filepath.Dir(path))["fetch.lock"]; strings.Count(lock, "checksum=") != rivals {
		t.Errorf("got %s", lock)
	}
}

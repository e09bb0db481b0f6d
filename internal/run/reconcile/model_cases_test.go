package reconcile_test

import (
	"context"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch"
)

// This file has worlds that TestModel draws too rarely for its usual number of trials.

// plainWorld has two honest servers, of which the target stores each name as respell returns it.
func plainWorld(t *testing.T, respell func(string) string, source, target map[string]string) *world {
	t.Helper()
	w := newWorld(0, t.TempDir())
	w.deletes, w.moves, w.excludes, w.choosesByAge, w.overlaps, w.shards, w.log = true, false, false, false, false, 1, nil
	serve := func(store func(string) string, files map[string]string) *server {
		s := &server{volume: &volume{store: store, key: verbatim, nodes: map[string]*node{}}, canRename: true, tags: md5Tags}
		for name, content := range files {
			s.write(name, content, time.Now().Add(-time.Hour))
		}
		return s
	}
	w.source, w.target = serve(verbatim, source), serve(respell, target)
	return w
}

func TestShardSparesAnotherShardsCopyThatIsInItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backslashIsSlash := func(name string) string { return strings.ReplaceAll(name, `\`, "/") }
		w := plainWorld(t, backslashIsSlash, map[string]string{"d": "one", `d\x`: "two"}, map[string]string{"d/x": "two"})
		w.shards = 2
		w.beginRound()
		if isSuccess := (&syncer{world: w}).syncAll(); isSuccess || w.complaint != "" {
			t.Errorf("success: %v, complaint: %q\n%s", isSuccess, w.complaint, strings.Join(w.log, "\n"))
		}
	})
}

func TestFolderThatBecameAFileIsLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const afterTargetIsListed = 3
		w := plainWorld(t, verbatim, map[string]string{"a": "one"}, map[string]string{"a": "one"})
		w.target.add("d", true)
		w.beginRound()
		r := &syncer{world: w, eventAt: afterTargetIsListed, event: func() {
			w.target.removeAll("d")
			w.target.write("d", "another writer's", time.Now())
		}}
		isSuccess := r.syncAll()
		if _, isThere := w.target.contentAt("d"); !isSuccess || !isThere {
			t.Errorf("success: %v, the file is there: %v\n%s", isSuccess, isThere, strings.Join(w.log, "\n"))
		}
	})
}

func TestFileThatWaitsForARemovalIsReportedWhenTheRunFails(t *testing.T) {
	for _, more := range [][]fetch.Option{nil, {fetch.WithDryRun()}} {
		for _, isStore := range []bool{true, false} {
			failed := 0
			for request := range 30 {
				synctest.Test(t, func(t *testing.T) {
					w := plainWorld(t, verbatim, map[string]string{"a": "1", "b": "2", "e/f": "3"}, map[string]string{"a/b": "4", "e/f/g": "5"})
					w.source.isStore = isStore
					w.beginRound()
					r := &syncer{world: w, eventAt: request}
					r.event = func() { r.leave("e", 100) }
					r.run((*server).factory, func(ctx context.Context, client *fetch.Client) iter.Seq[fetch.Result] {
						return client.Sync(ctx, "src://host/", "dst://host/", append(more, fetch.WithDelete(), r.watchProgress())...)
					})
					if failed += len(r.errs); r.progress.FilesDone != 3 || w.complaint != "" {
						t.Errorf("%d of 3 files are done, complaint: %q\n%s", r.progress.FilesDone, w.complaint, strings.Join(w.log, "\n"))
					}
				})
			}
			if failed == 0 && more == nil {
				t.Errorf("no run failed (store: %v)", isStore)
			}
		}
	}
}

// A cache may hold the right bytes from an earlier upload, while the server has stored this one wrongly.
func TestMoveDoesNotReadItsCopyBackFromACache(t *testing.T) {
	spoilt := 0
	for seed := range 20 {
		synctest.Test(t, func(t *testing.T) {
			w := plainWorld(t, verbatim, map[string]string{"a": "right"}, map[string]string{"a": "right"})
			w.seed, w.deletes, w.moves = seed, false, true
			w.target.tags, w.target.storesLessOneIn, w.target.cache = serialTags, 1, map[string]node{"a": *w.target.at("a")}
			w.target.write("a", "an edit at the target", time.Now())
			w.beginRound()
			if (&syncer{world: w}).syncAll() || w.complaint != "" {
				t.Errorf("seed %d: complaint: %q\n%s", seed, w.complaint, strings.Join(w.log, "\n"))
			}
			if stored, _ := w.target.contentAt("a"); len(stored) == len("right") {
				spoilt++
			}
		})
	}
	if spoilt == 0 {
		t.Error("no upload was stored with the right size and wrong bytes")
	}
}

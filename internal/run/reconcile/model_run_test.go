package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"iter"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
)

// This file runs the product in the model test.

var temporaryName = regexp.MustCompile(`(?i)fetch-\w+`)

// luckOf returns a number for a request that does not depend on the order in which goroutines run.
func (w *world) luckOf(r *syncer, verb, name string) uint64 {
	if isTemporary(name) {
		name = temporaryName.ReplaceAllString(name, "")
	}
	key := fmt.Sprint(w.seed, r.id, verb, name)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests[key]++
	hash := fnv.New64a()
	fmt.Fprint(hash, key, w.requests[key])
	return rand.NewPCG(hash.Sum64(), 0).Uint64()
}

// syncer is one process.
type syncer struct {
	world *world
	id    int
	// event happens just before the request eventAt.
	event          func()
	eventAt, steps int
	// stallsBefore and stallsAfter make each upload slow, before or after its bytes are read.
	stallsBefore, stallsAfter bool

	// leavesAmidListing has the source unmounted half way through a listing, which then ends with no error.
	leavesAmidListing bool
	// crashesAmidUpload has it crash once the first half of a file is stored.
	crashesAmidUpload bool

	kill       context.CancelFunc
	hasCrashed bool
	// state is what was on the disk at the crash.
	state map[string][]byte
	// changes and reads count the requests for files that are not temporary.
	changes, reads int
	errs           []error
	// listed has the source's folders in which the run has been shown a file.
	listed map[string]bool
	// progress is the latest report of the current call.
	progress fetch.Progress
}

func (r *syncer) watchProgress() fetch.Option {
	return fetch.WithProgress(func(p fetch.Progress) { r.progress = p })
}

func (r *syncer) step() {
	if r.steps++; r.steps == r.eventAt && r.event != nil {
		r.event()
	}
}

func (r *syncer) noteChange(name string) {
	if !isTemporary(name) {
		r.changes++
	}
}

func (r *syncer) crash() {
	r.world.logf("crash at request %d", r.steps)
	r.hasCrashed, r.state, r.world.events["crash"] = true, r.world.readState(), true
	r.kill()
}

// leave unmounts a folder of the source once the run has listed a file in it. Before that, nobody could tell it from an empty one.
func (r *syncer) leave(folder string, returnsAfter int) {
	w := r.world
	if w.overlaps || folder != "" && (!r.listed[folder] || w.shards > 1) {
		return
	}
	w.logf("%q leaves at request %d, for %d", folder, r.steps, returnsAfter)
	w.source.away, w.source.isAway, w.isDisturbed, w.events["leaves"] = folder, true, true, true
	r.eventAt, r.event = r.steps+returnsAfter, func() { w.source.isAway = false }
}

// syncAll runs each shard in turn, and reports whether none had an error.
func (r *syncer) syncAll() bool {
	for shard := 0; shard < r.world.shards && !r.hasCrashed; shard++ {
		r.sync(shard)
	}
	if r.hasCrashed {
		r.world.writeState(r.state)
	}
	r.world.note(map[bool]string{true: "succeeded", false: "failed"}[len(r.errs) == 0])
	return len(r.errs) == 0 && !r.hasCrashed
}

func (r *syncer) sync(shard int) {
	r.run((*server).factory, func(ctx context.Context, client *fetch.Client) iter.Seq[fetch.Result] {
		return client.Sync(ctx, "src://host/", "dst://host/", append(r.world.options(shard), r.watchProgress())...)
	})
}

// run makes one call with a new client, and notes its results.
func (r *syncer) run(factory func(*server, *syncer) schemes.Factory, call func(context.Context, *fetch.Client) iter.Seq[fetch.Result]) {
	w, registry := r.world, new(fetch.Registry)
	err := errors.Join(registry.Register("src", factory(w.source, r)), registry.Register("dst", factory(w.target, r)))
	client, newErr := fetch.New(fetch.Config{Registry: registry, CacheDir: w.cacheDir, Attempts: 2, Proxy: "direct", StallTimeout: time.Hour})
	if err = errors.Join(err, newErr); err != nil {
		panic(err)
	}
	defer client.Close()
	ctx, kill := context.WithCancel(context.Background())
	defer kill()
	w.mu.Lock()
	r.kill, r.listed = kill, map[string]bool{}
	w.mu.Unlock()
	r.progress = fetch.Progress{}
	// An error that names no file stops a run early, as an overlap of its sides does. A refusal to delete comes after all files.
	isAborted := false
	for result := range call(ctx, client) {
		w.mu.Lock()
		w.logf("run %d: %s %s %v", r.id, result.Status, result.URL, result.Err)
		if result.Err != nil {
			r.errs = append(r.errs, result.Err)
			w.demand(!errors.Is(result.Err, fs.ErrInvalid), "the job is invalid")
			isAborted = isAborted || result.URL == "" && !strings.Contains(result.Err.Error(), "nothing was deleted")
		}
		if result.Status == fetch.Resumed {
			w.events["resumed"] = true
		}
		if result.Status == fetch.Deleted {
			w.events[map[bool]string{true: "moved", false: "deleted"}[w.moves]] = true
		}
		w.mu.Unlock()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	p := r.progress
	isAtTotals := p.FilesDone == p.Files && (p.Bytes < 0 || p.BytesDone == p.Bytes)
	mayHaveStopped := ctx.Err() != nil || isAborted || w.overlaps && len(r.errs) > 0
	w.demand(isAtTotals || mayHaveStopped, "the progress ends at %+v", p)
}

func (w *world) options(shard int) []fetch.Option {
	options := []fetch.Option{fetch.WithShard(shard, w.shards)}
	for option, isOn := range map[*fetch.Option]bool{
		new(fetch.WithDelete()): w.deletes, new(fetch.WithMove()): w.moves,
		new(fetch.WithExclude("*.log")): w.excludes, new(fetch.WithOlderThan(time.Now().Add(-minAge))): w.choosesByAge,
	} {
		if isOn {
			options = append(options, *option)
		}
	}
	return options
}

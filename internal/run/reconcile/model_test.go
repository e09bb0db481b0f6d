package reconcile_test

import (
	"flag"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/testkit/testenv"
)

var (
	trials    = flag.Int("trials", testenv.Scale(100, 2000), "how many trials TestModel makes")
	firstSeed = flag.Int("seed", 0, "the seed of TestModel's first trial")
)

const (
	// stall is how long a slow run's uploads take, which is time for two other runs.
	stall  = 20 * time.Second
	minAge = 10 * time.Minute
	// memEvery says how rare the seeds are whose worlds are tried on package mem too.
	memEvery = 3
)

// TestModel syncs and moves between two servers in memory, in a hostile world that each seed draws anew.
// After every request, nothing that the user did not ask to remove may be nowhere. A run without errors
// must leave the sides equal. Once the faults end, a run must succeed if it can, and the next be idle.
//
// Each seed also draws a second world, in which rm, mv, put and sync --move run within one server and between two. Those servers
// rename, copy, remove in batches and resume uploads. Every file must stay where it is, unless the command is to change it.
//
// For some seeds, both worlds are then drawn again, with package mem as the source, the target or both.
func TestModel(t *testing.T) {
	var mu sync.Mutex
	seen := map[string]int{}
	t.Run("trials", func(t *testing.T) {
		for worker := range runtime.GOMAXPROCS(0) {
			t.Run(fmt.Sprint(worker), func(t *testing.T) {
				t.Parallel()
				cacheDir := t.TempDir()
				for seed := *firstSeed + worker; seed < *firstSeed+*trials && !t.Failed(); seed += runtime.GOMAXPROCS(0) {
					try := func(w *world, live func()) {
						if live(); w.complaint != "" {
							t.Errorf("seed %d: %s\n%s", seed, w.complaint, strings.Join(w.log, "\n"))
						}
						mu.Lock()
						defer mu.Unlock()
						for event := range w.events {
							seen[event]++
						}
					}
					synctest.Test(t, func(*testing.T) {
						syncs, commands := newWorld(seed, cacheDir), newCommandWorld(seed, cacheDir)
						try(syncs, syncs.live)
						try(commands, commands.runCommands)
						if seed%memEvery == 0 {
							syncs, commands = newWorld(seed, cacheDir).withMem(), newCommandWorld(seed, cacheDir).withMem()
							try(syncs, syncs.live)
							try(commands, commands.runCommands)
						}
					})
				}
			})
		}
	})
	t.Log(seen)
	for _, event := range []string{
		"crash", "deleted", "failed", "idle", "leaves", "moved", "overlap", "respelled", "rival", "succeeded",
		"rm", "mv", "put", "sync", "renamed", "renamed a folder", "copied", "batch", "resumed", "restarted", "interfered",
		"mem listed deep", "mem stored", "mem copied", "mem renamed", "mem removed", "mem refused",
	} {
		if *trials >= 500 && seen[event] == 0 && !t.Failed() {
			t.Errorf("no trial had the event %q", event)
		}
	}
}

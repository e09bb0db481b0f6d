package reconcile_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/unicode/norm"
)

// This file draws the worlds of the model test, and runs the syncs in them.

// world is one trial.
type world struct {
	seed           int
	random         *rand.Rand
	cacheDir       string
	source, target *server

	deletes, moves, excludes, choosesByAge, overlaps bool
	shards                                           int
	names                                            []string

	// mu guards the volumes and the rest, while a run is under way.
	mu       sync.Mutex
	duties   duties
	versions int
	// fresh has the contents that were written with the present time.
	fresh map[string]bool
	// storedBy has, for the key of each of the target's files, the source's names that a run was to store there.
	storedBy map[string]map[string]bool
	// isDisturbed says that the source changes or leaves during this round.
	isDisturbed bool
	// hasRivalFailed says that another run may have spoilt a copy, and reported it.
	hasRivalFailed bool
	// unfinished has the first halves of uploads, by the notes about them.
	unfinished map[string]string
	requests   map[string]int
	events     map[string]bool
	log        []string
	complaint  string
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *world) logf(format string, args ...any) { w.log = append(w.log, fmt.Sprintf(format, args...)) }

// names collide under the ways to respell them, and some are both a file's and a folder's.
var names = []string{
	"a", "A", "a.", "b", "b.log", "caf\u00e9", "cafe\u0301", "long-name-1", "long-name-2", `d\x`,
	"d", "d/x", "d/y", "d/z.log", "D/x", "d./y", "e/f/g", "e/f", "e/h", "B\u00fcro/p", "Bu\u0308ro/p", "Bu\u0308ro/q", "sub/a", "sub/b",
}

func verbatim(name string) string { return name }

// respellings are ways in which a server changes a name. The last two are in no table of the product's.
var respellings = []func(string) string{
	strings.ToLower, norm.NFC.String, norm.NFD.String,
	func(name string) string { return strings.TrimRight(name, ". ") },
	func(name string) string { return strings.ReplaceAll(name, `\`, "/") },
	func(name string) string {
		return strings.Replace(strings.Replace(name, "name-1", "name", 1), "name-2", "name", 1)
	},
	func(name string) string { return strings.ReplaceAll(name, "x", "y") },
}

func (w *world) newVolume(mayRespell bool) *volume {
	v := &volume{store: verbatim, key: verbatim, nodes: map[string]*node{}}
	if !mayRespell || w.oneIn(2) {
		return v
	}
	which := w.random.IntN(len(respellings))
	if keepsSpelling := which < 3 && w.oneIn(2); keepsSpelling {
		v.key = respellings[which]
	} else {
		v.store = respellings[which]
	}
	w.logf("respelling %d: A\u00e9. is stored as %q", which, v.store("A\u00e9."))
	return v
}

func (w *world) newServer(v *volume) *server {
	s := &server{volume: v, isStore: w.oneIn(4), canRename: w.oneIn(2), checksConditions: !w.oneIn(3), tags: pick(w, noTags, serialTags, md5Tags)}
	s.keepsTimes = !s.isStore && w.oneIn(2)
	if s.isStore {
		s.tags = pick(w, serialTags, md5Tags)
		s.mayBeGateway = s.tags == md5Tags && w.oneIn(2)
	} else {
		s.skew = pick(w, 0, 0, -5*time.Hour, 9*time.Hour, -90*time.Minute)
	}
	w.logf("server: store %v, gateway %v, renames %v, times %v, conditions %v, tags %v, skew %v",
		s.isStore, s.mayBeGateway, s.canRename, s.keepsTimes, s.checksConditions, s.tags, s.skew)
	return s
}

func newWorld(seed int, cacheDir string) *world {
	w := &world{
		seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 23)), cacheDir: cacheDir, shards: 1,
		fresh: map[string]bool{}, storedBy: map[string]map[string]bool{}, requests: map[string]int{}, events: map[string]bool{},
	}
	w.moves, w.overlaps, w.excludes = w.oneIn(3), w.oneIn(10), w.oneIn(5)
	w.deletes, w.choosesByAge = !w.moves && !w.oneIn(4), w.moves && w.oneIn(4)
	if w.oneIn(8) {
		w.shards = 2
	}
	w.source = w.newServer(w.newVolume(false))
	w.source.isReadOnly = !w.overlaps && w.oneIn(4)
	if w.overlaps {
		w.target = w.newServer(w.source.volume)
		w.target.skew, w.target.isStore = w.source.skew, w.source.isStore
		pick(w, w.source, w.target, new(server)).root = "sub"
		w.source.add("sub", true)
	} else {
		w.target = w.newServer(w.newVolume(true))
	}
	for range 3 + w.random.IntN(5) {
		w.names = append(w.names, pick(w, names...))
	}
	w.logf("delete %v, move %v, exclude %v, age %v, shards %d, overlap %v %q %q", w.deletes, w.moves, w.excludes, w.choosesByAge, w.shards, w.overlaps, w.source.root, w.target.root)
	return w
}

func (w *world) live() {
	w.forgetState()
	for range 5 {
		w.put(w.source)
	}
	for range w.random.IntN(5) {
		w.put(w.target)
	}
	for round := range 1 + w.random.IntN(3) {
		if round > 0 {
			w.edit()
		}
		if w.hostileRound(); w.complaint != "" {
			return
		}
	}
	w.calmRounds()
}

// newContent keeps to two sizes, so that many versions differ only in their bytes.
func (w *world) newContent() string {
	w.versions++
	return fmt.Sprintf("<%03d%s>", w.versions, pick(w, "", "", "", " and more"))
}

// put writes a version with the present time, an old one of its own, or, where a tag shows the write, a fixed one.
func (w *world) put(s *server) {
	name, content := pick(w, w.names...), w.newContent()
	longAgo := time.Date(1990, 1, 1, 0, 0, 0, 0, time.UTC)
	modTime := pick(w, s.now(), longAgo.Add(-time.Duration(w.versions)*time.Hour))
	if s == w.source && s.tags != noTags && !w.target.keepsTimes && w.oneIn(3) {
		modTime = longAgo
	}
	if s.inMem != nil { // which dates each object itself
		modTime = s.now()
	}
	w.fresh[content] = modTime.Year() > longAgo.Year()
	for at := name; at != "" && s.write(s.full(name), content, modTime) == nil; at = folderOf(at) {
		if s.full(at) != "sub" { // it is a side's root
			s.removeAll(s.full(at))
		}
	}
}

// edit changes the sides between two runs, with no pause after the last.
func (w *world) edit() {
	for range 1 + w.random.IntN(3) {
		switch name := pick(w, w.names...); w.random.IntN(6) {
		case 0:
			w.put(w.target)
			time.Sleep(3 * time.Second) // or the source could get the same size and time by chance
		case 1:
			w.source.removeAll(w.source.full(name))
		case 2:
			w.forgetState()
		default:
			w.put(w.source)
		}
	}
}

func (w *world) stateDir() string { return filepath.Join(w.cacheDir, "sync") }

func (w *world) readState() map[string][]byte {
	state := map[string][]byte{}
	entries, _ := os.ReadDir(w.stateDir())
	for _, entry := range entries {
		state[entry.Name()], _ = os.ReadFile(filepath.Join(w.stateDir(), entry.Name()))
	}
	return state
}

func (w *world) writeState(state map[string][]byte) {
	for name := range w.readState() {
		w.demand(os.Remove(filepath.Join(w.stateDir(), name)) == nil, "the state cannot be removed")
	}
	for name, content := range state {
		w.demand(os.WriteFile(filepath.Join(w.stateDir(), name), content, 0o600) == nil, "the state cannot be written")
	}
}

func (w *world) forgetState() { w.writeState(nil) }

// drawFaults makes a server misbehave from now on, in some ways.
func (w *world) drawFaults(s *server) {
	s.storesLessOneIn, s.cutsListingOneIn, s.hidden = pick(w, 0, 0, 0, 0, 3), pick(w, 0, 0, 0, 0, 0, 4), nil
	if s.cache == nil && s.tags != noTags && !s.isStore && w.oneIn(4) {
		s.cache = map[string]node{}
	}
	if files := slices.Sorted(maps.Keys(s.files())); len(files) > 0 && w.oneIn(8) {
		s.hidden = map[string]bool{s.full(pick(w, files...)): true}
	}
	// The next two faults would leave a client nothing to go by: no listing that shows what the sides share,
	// or no way to tell a hidden file from its twin in another spelling.
	if w.overlaps {
		s.cutsListingOneIn, s.hidden = 0, nil
	}
	maps.DeleteFunc(s.hidden, func(name string, _ bool) bool { return s.hasTwin(name) })
	w.logf("faults: stores less %d, cuts %d, cache %v, hides %v", s.storesLessOneIn, s.cutsListingOneIn, s.cache != nil, s.hidden)
}

func (w *world) beginRound() (source map[string]string) {
	w.logf("source %q\ntarget %q", w.source.files(), w.target.files())
	w.duties, source = w.listDuties(), w.source.files()
	w.isDisturbed, w.hasRivalFailed = false, false
	for name := range source {
		key := w.target.keyOf(name)
		if _, isTaken := w.target.contentAt(name); !isTaken || w.storedBy[key] != nil && w.target.at(name).path == name {
			if w.storedBy[key] == nil {
				w.storedBy[key] = map[string]bool{}
			}
			w.storedBy[key][name] = true
		}
	}
	return source
}

func (w *world) hostileRound() {
	w.drawFaults(w.source)
	w.drawFaults(w.target)
	first := &syncer{world: w, eventAt: 1 + w.random.IntN(40)}
	var rivals sync.WaitGroup
	event := w.random.IntN(7)
	if hasRivals := event == 2 || event == 3; hasRivals && (!w.target.checksConditions || w.target.tags == noTags) {
		// Without a condition on a tag, nothing keeps a server from storing a bad write, or
		// another name's, over the rival's. Only the source can tell of the rival, and no cache of it does.
		w.target.storesLessOneIn, w.source.cache = 0, nil
		if w.moves && (w.overlaps || w.hasCollision()) {
			event = 0
		}
	}
	switch event {
	case 0:
		first.event = first.crash
	case 1:
		away, returnsAfter := pick(w, "", "", "d", "e"), pick(w, 0, 0, 3, 10)
		first.event, w.source.hidden = func() { first.leave(away, returnsAfter) }, nil // or both a listing and an answer would lie
	case 2:
		first.event = func() { rivals.Go(func() { w.rival(false) }) }
	case 3: // a server that checks no condition cannot refuse a write whose bytes have all been sent
		first.stallsAfter = w.target.checksConditions && w.oneIn(2)
		first.stallsBefore, first.eventAt = !first.stallsAfter, 1
		first.event = func() { rivals.Go(func() { w.rival(w.source.checksConditions) }) }
	case 4:
		if w.source.checksConditions {
			first.event = w.deliver
		}
	case 5: // a cache would go on answering for the source
		first.leavesAmidListing, w.source.cache = !w.overlaps, nil
	}
	before := w.beginRound()
	isSuccess := first.syncAll()
	rivals.Wait()
	w.source.isAway = false
	if isSuccess && !w.isDisturbed && !w.hasRivalFailed && !w.overlaps {
		w.checkEqual(before)
	}
}

// rival is another run. If it delivers, a newer version arrives after it, and a third run takes that.
func (w *world) rival(delivers bool) {
	if delivers {
		time.Sleep(stall / 5)
	}
	w.note("rival")
	isSuccess := (&syncer{world: w, id: 1}).syncAll()
	if delivers {
		w.mu.Lock()
		w.deliver()
		w.mu.Unlock()
		isSuccess = (&syncer{world: w, id: 2}).syncAll() && isSuccess
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hasRivalFailed = !isSuccess
}

// deliver writes a newer version of one of the source's files during a run, or of one that has been moved.
func (w *world) deliver() {
	names := slices.Sorted(maps.Values(w.duties.kept))
	if len(names) == 0 || w.overlaps {
		return
	}
	name, isSources := strings.CutPrefix(names[w.versions%len(names)], "the source's ")
	w.versions++
	content := fmt.Sprintf("<%03d, later>", w.versions)
	if !isSources || w.source.write(name, content, w.source.now()) == nil {
		return
	}
	w.logf("delivered %s as %s", content, name)
	maps.DeleteFunc(w.duties.kept, func(_, what string) bool { return what == "the source's "+name })
	w.duties.kept[content], w.fresh[content], w.isDisturbed = "the source's "+name, true, true
}

// calmRounds ends the faults, but not the servers' ways with names and times.
func (w *world) calmRounds() {
	for _, s := range []*server{w.source, w.target} {
		s.cache, s.hidden, s.storesLessOneIn, s.cutsListingOneIn = nil, nil, 0, 0
	}
	before := w.beginRound()
	r := &syncer{world: w}
	if !r.syncAll() {
		w.demand(w.mayRefuse(r.errs), "a run with no faults failed")
		return
	}
	if w.overlaps {
		return
	}
	w.checkEqual(before)
	w.beginRound()
	again := &syncer{world: w}
	if again.syncAll() && !w.choosesByAge {
		w.demand(again.changes+again.reads == 0, "the next run made %d changes and %d reads", again.changes, again.reads)
		w.note("idle")
		for name := range before {
			if n := w.target.at(name); n != nil && n.path != name {
				w.note("respelled")
			}
		}
	}
	w.demand(len(again.errs) == 0 || w.moves, "the next run failed")
}

func (w *world) note(event string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events[event] = true
}

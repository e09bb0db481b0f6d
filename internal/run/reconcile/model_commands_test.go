package reconcile_test

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch"
)

// This file draws rm, mv, put and sync --move, within one server and between two, and says what each may and must do.

// place is a name on a server.
type place struct {
	*server
	name string
}

func (p place) node() *node { return p.at(p.name) }

func (p place) join(name string) place { return place{p.server, path.Join(p.name, name)} }

// command is one call of the product.
type command struct {
	verb    string
	sources []place
	target  place
	// intoTarget says that the target ends in a slash.
	intoTarget, isRecursive bool
	choice                  fetch.IfExists
	// maxDelete is negative if there is no limit.
	maxDelete int
}

func (c command) moves() bool { return c.verb == "mv" || c.verb == "sync" }

func (c command) replaces() bool { return c.choice == fetch.Overwrite || c.choice == fetch.Update }

func newCommandWorld(seed int, cacheDir string) *world {
	w := &world{
		seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 27)), cacheDir: cacheDir, shards: 1,
		fresh: map[string]bool{}, requests: map[string]int{}, events: map[string]bool{}, unfinished: map[string]string{},
	}
	w.source, w.overlaps, w.excludes = w.newServer(w.newVolume(true)), w.oneIn(6), w.oneIn(4)
	if w.overlaps {
		w.target = w.newServer(w.source.volume)
		w.target.skew, w.target.isStore = w.source.skew, w.source.isStore
	} else {
		w.target = w.newServer(w.newVolume(true))
	}
	for range 4 + w.random.IntN(5) {
		w.names = append(w.names, pick(w, names...))
	}
	w.logf("exclude %v, overlap %v", w.excludes, w.overlaps)
	return w
}

func (w *world) runCommands() {
	w.forgetState()
	w.demand(os.RemoveAll(filepath.Join(w.cacheDir, "uploads")) == nil, "the records of uploads cannot be removed")
	for range 3 {
		for _, s := range []*server{w.source, w.source, w.target} {
			w.put(s)
		}
		time.Sleep(pick(w, 0, time.Hour))
		if w.tryCommand(w.drawCommand()); w.complaint != "" {
			return
		}
	}
}

func (w *world) drawPlace(s *server) place {
	if nodes := s.below(""); len(nodes) > 0 && !w.oneIn(4) {
		if name := pick(w, nodes...).path; !isTemporary(name) {
			return place{s, name}
		}
	}
	name := pick(w, w.names...)
	return place{s, pick(w, name, name, strings.Split(name, "/")[0], "new")}
}

func (w *world) drawCommand() command {
	c := command{
		verb: pick(w, "rm", "mv", "mv", "mv", "put", "put", "sync"), sources: []place{w.drawPlace(w.source)}, target: w.drawPlace(pick(w, w.source, w.target)),
		intoTarget: w.oneIn(3), isRecursive: !w.oneIn(4), maxDelete: pick(w, -1, -1, 0, 1, 3),
		choice: pick(w, fetch.Fail, fetch.Fail, fetch.Skip, fetch.Rename, fetch.Update, fetch.Overwrite),
	}
	switch c.verb {
	case "sync":
		c.intoTarget, c.isRecursive = false, true
	case "put":
		c.isRecursive = true
	default:
		other := w.drawPlace(w.source)
		a, b := w.source.keyOf(other.name)+"/", w.source.keyOf(c.sources[0].name)+"/"
		if areNested := strings.HasPrefix(a, b) || strings.HasPrefix(b, a); !areNested && w.oneIn(3) {
			c.sources = append(c.sources, other)
		}
	}
	return c
}

func (w *world) urlOf(p place) string {
	scheme := map[bool]string{true: "src", false: "dst"}[p.server == w.source]
	if p.inMem != nil { // whose keys are literal
		return scheme + "://host/" + p.name
	}
	return scheme + "://host/" + strings.ReplaceAll(p.name, `\`, "%5C")
}

// tryCommand runs c among faults and, if that ends in a crash, once more without any.
func (w *world) tryCommand(c command) {
	w.moves = c.moves()
	for _, s := range []*server{w.source, w.target} {
		s.storesLessOneIn, s.cutsListingOneIn = pick(w, 0, 0, 0, 0, 3), pick(w, 0, 0, 0, 0, 4)
	}
	if w.overlaps { // no listing might show what the sides share
		w.source.cutsListingOneIn, w.target.cutsListingOneIn = 0, 0
	}
	first, effects := &syncer{world: w, eventAt: 1 + w.random.IntN(14)}, w.beginCommand(c)
	switch w.random.IntN(5) {
	case 0, 1:
		first.event = first.crash
	case 2:
		first.crashesAmidUpload = true
	case 3:
		first.event = func() { w.interfere(c, effects) }
	}
	if first.call(c) && !w.isDisturbed {
		w.checkEffects(c, effects)
	}
	if !first.hasCrashed {
		return
	}
	w.writeState(first.state)
	for _, s := range []*server{w.source, w.target} {
		s.storesLessOneIn, s.cutsListingOneIn = 0, 0
	}
	if n := c.sources[0].node(); n != nil && !n.isFolder && w.oneIn(3) { // the same size and time
		w.versions++
		w.source.write(n.path, fmt.Sprintf("%03d", w.versions)+n.content[min(3, len(n.content)):], n.modTime)
	}
	effects = w.beginCommand(c)
	if (&syncer{world: w, id: 1}).call(c) {
		w.checkEffects(c, effects)
		isSameWork := c.verb == "put" && c.replaces() && len(effects) > 0
		w.demand(!isSameWork || len(w.unfinished) == 0, "the second run left %q", w.unfinished)
	}
	clear(w.unfinished)
}

// effect is a file that a command is about: its content at the start, and where that is to go.
type effect struct {
	from, to place
	content  string
	// wasTaken says that the target had a file of that name.
	wasTaken bool
}

// effectsOf works out from the volumes what c is asked to do.
func (w *world) effectsOf(c command) (effects []effect) {
	for _, source := range c.sources {
		top := source.node()
		if top == nil || top.isFolder && !c.isRecursive || !top.isFolder && c.verb == "sync" {
			continue
		}
		to, isFolder := c.target, c.target.node() != nil && c.target.node().isFolder
		if c.target.isStore {
			isFolder = slices.ContainsFunc(c.target.below(to.name), func(n *node) bool { return !n.isFolder })
		}
		if c.intoTarget || len(c.sources) > 1 || c.verb == "mv" && !top.isFolder && isFolder {
			to = to.join(path.Base(source.name))
		}
		for _, n := range append(source.below(top.path), top) {
			rest := n.path[len(top.path):]
			seesOwnName := c.verb == "rm" || !top.isFolder
			isExcluded := w.isExcluded(rest) || seesOwnName && w.isExcluded(path.Base(source.name))
			if old := to.join(rest).node(); !n.isFolder && !isExcluded && !isTemporary(n.path) {
				effects = append(effects, effect{place{source.server, n.path}, to.join(rest), n.content, old != nil})
			}
		}
	}
	return effects
}

// beginCommand sets the duties for c: every file stays where it is, unless c is to remove, move or replace it.
func (w *world) beginCommand(c command) []effect {
	w.logf("source %q\ntarget %q", w.source.files(), w.target.files())
	effects, free := w.effectsOf(c), map[*node]bool{}
	w.duties, w.isDisturbed = duties{kept: map[string]string{}, inPlace: map[place]string{}}, false
	files := map[*node]bool{}
	for _, e := range effects {
		files[e.from.node()] = true
	}
	for _, e := range effects {
		switch {
		case c.verb == "rm":
			free[e.from.node()] = c.maxDelete < 0 || len(files) <= c.maxDelete
		case c.moves():
			free[e.from.node()], w.duties.kept[e.content] = true, "the moved "+e.from.name
		}
	}
	for _, e := range effects {
		old := e.to.node()
		mayBeSpoilt := c.verb == "put" && e.to.storesLessOneIn > 0
		if isReplaced := c.verb != "rm" && c.replaces() && old != nil; isReplaced && (old != e.from.node() || mayBeSpoilt) {
			free[old] = true
			if files[old] { // a source that another is to replace
				delete(w.duties.kept, old.content)
			}
		}
	}
	for _, s := range []*server{w.source, w.target} {
		for name, content := range s.files() {
			if !free[s.at(name)] {
				w.duties.inPlace[place{s, name}] = content
			}
		}
	}
	return effects
}

// interfere has another writer store a source anew, or take a name that is free, where the server lets a client guard against that.
func (w *world) interfere(c command, effects []effect) {
	if len(effects) == 0 || c.verb == "rm" || w.overlaps {
		return
	}
	e := effects[w.versions%len(effects)]
	w.versions++
	at, content := e.from, fmt.Sprintf("<%03d, later>", w.versions)
	if takesName := w.versions%2 == 0; takesName {
		at = e.to
	}
	isGuarded := at.checksConditions && (at == e.from && c.moves() && !c.replaces() || at.node() == nil && !c.replaces())
	if !isGuarded || at.write(at.name, content, at.now()) == nil {
		return
	}
	w.logf("another writer stored %s as %s", content, at.name)
	if at == e.from {
		delete(w.duties.kept, e.content)
	}
	w.duties.kept[content], w.isDisturbed, w.events["interfered"] = "another writer's "+at.name, true, true
}

// checkEffects is called after a run without errors.
func (w *world) checkEffects(c command, effects []effect) {
	holdsTarget := func(source place) bool {
		return strings.HasPrefix(source.keyOf(c.target.name)+"/", source.keyOf(source.name)+"/")
	}
	if isHiddenOverlap := w.overlaps && c.verb != "rm"; isHiddenOverlap && slices.ContainsFunc(c.sources, holdsTarget) {
		return // nothing may be lost, but a file may be taken twice
	}
	for _, e := range effects {
		left, isLeft := e.from.contentAt(e.from.name)
		if c.verb == "rm" {
			w.demand(!isLeft, "success, but %s is still there", e.from.name)
			continue
		}
		if c.choice == fetch.Skip && (e.wasTaken || w.sharesTarget(e, effects)) {
			continue
		}
		stored, _ := e.to.contentAt(e.to.name)
		isNumbered := c.choice == fetch.Rename && slices.ContainsFunc(e.to.below(folderOf(e.to.name)), func(n *node) bool { return n.content == e.content })
		w.demand(stored == e.content || isNumbered, "success, but the target has %q for %s, and not %q", stored, e.to.name, e.content)
		// After a lost reply, a run that skips takes its own copy for another's.
		mayStay := !c.moves() || c.choice == fetch.Skip && w.events["copied"] || w.isTargetOfAny(e.from, effects)
		w.demand(mayStay || left != e.content, "success, but the source still has %s", e.from.name)
	}
}

// sharesTarget reports that the target takes the new names of e and of another file for one.
func (w *world) sharesTarget(e effect, effects []effect) bool {
	return slices.ContainsFunc(effects, func(other effect) bool { return other != e && e.to.keyOf(e.to.name) == e.to.keyOf(other.to.name) })
}

func (w *world) isTargetOfAny(p place, effects []effect) bool {
	return slices.ContainsFunc(effects, func(e effect) bool { return e.to.node() == p.node() })
}

// call runs c, and reports whether it had no error.
func (r *syncer) call(c command) bool {
	w := r.world
	var urls []string
	for _, source := range c.sources {
		urls = append(urls, w.urlOf(source))
	}
	target, options := w.urlOf(c.target)+map[bool]string{true: "/"}[c.intoTarget], []fetch.Option{fetch.WithIfExists(c.choice)}
	if c.verb == "rm" {
		if options = nil; c.maxDelete >= 0 {
			options = append(options, fetch.WithMaxDelete(c.maxDelete))
		}
	}
	if c.isRecursive {
		options = append(options, fetch.WithRecursion())
	}
	if w.excludes {
		options = append(options, fetch.WithExclude("*.log"))
	}
	options = append(options, r.watchProgress())
	w.logf("%s %q %s, recursive %v, %v, at most %d", c.verb, urls, target, c.isRecursive, c.choice, c.maxDelete)
	r.run((*server).ableFactory, func(ctx context.Context, client *fetch.Client) iter.Seq[fetch.Result] {
		switch c.verb {
		case "rm":
			return client.RemoveAll(ctx, urls, options...)
		case "mv":
			return client.Move(ctx, urls, target, options...)
		case "put":
			return client.CopyAll(ctx, urls, target, options...)
		}
		return client.Sync(ctx, urls[0], target, append(options, fetch.WithMove())...)
	})
	isSuccess := len(r.errs) == 0 && !r.hasCrashed
	if isSuccess {
		w.note(c.verb)
	}
	return isSuccess
}

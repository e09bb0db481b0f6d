package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// sourceName promises data, so that a web page served instead can be recognized.
const sourceName = "f.bin"

// sourceSizes are those of one packet, one brief reply, two segments and many.
var sourceSizes = []int{1000, 70_000, 600_000, 1_500_000}

// downloads are the calls that save one file as "f".
type downloads struct {
	*trial
	site   *unreliableSite
	url    string
	target *guardedFile
}

func tryDownloads(tr *trial) {
	site := tr.startSite([]string{sourceName}, sourceSizes...)
	dir := testfile.Tree{"f": "old"}.Write(tr, tr.TempDir())
	target := &guardedFile{path: filepath.Join(dir, "f"), source: site.files[0], old: []byte("old")}
	d := &downloads{trial: tr, site: site, url: site.url + sourceName, target: target}

	tr.beginCall(site, tr.anyTimeout())
	d.stream()
	for range faultyCalls {
		tr.beginCall(site, tr.anyTimeout())
		if hasProcesses && tr.oneIn(8) {
			d.saveInAProcess()
		} else {
			d.saveWithInterference()
		}
	}

	tr.beginLastCall(site)
	result, err := tr.newClient(site.sshDir).Download(tr.Context(), d.url, target.path, tr.segments())
	must(tr, err)
	tr.seen.note(string(result.Status))
	target.checkAndAdvance(tr, outcomeSuccess, fmt.Sprintf("the last run gave %+v", result))
	testfile.Tree{"f": string(target.old)}.Check(tr, filepath.Dir(target.path))
}

func (d *downloads) stream() {
	source := d.target.source
	got, err := readAll(d.Context(), d.newClient(d.site.sshDir), d.url, d.segments())
	d.noteOutcome("Open", err)
	// A stream cannot take bytes back, so it reports a rewrite only by its error.
	if err != nil && source.isTorn() {
		return
	}
	if !source.isOneVersion(got, err != nil) {
		d.Fatalf("%s: Open gave %s, and %v", d.scheme, source.diagnose(got), err)
	}
}

func (d *downloads) saveInAProcess() {
	process := d.prepareProcess()
	process.start()
	d.target.checkAndAdvance(d.trial, process.wait(), process.report())
}

// interference is what happens on the client's side once a download has passed an offset.
type interference struct {
	at                               int64
	edits, deletes, cancels, freezes bool
	rival                            *killableProcess
	// leftovers are the files as they stood, which is what a kill would leave.
	leftovers testfile.Tree
}

func (d *downloads) drawInterference() *interference {
	m := &interference{at: d.random.Int64N(int64(d.target.source.size)), deletes: d.oneIn(4), cancels: d.oneIn(3)}
	switch {
	// A rival that starts after an edit may replace it, so no trial has both.
	case hasProcesses && (d.oneIn(16) || m.deletes && d.oneIn(2)):
		m.rival = d.prepareProcess()
	case m.cancels && d.oneIn(2):
		m.freezes = true
	default:
		m.edits = d.oneIn(4)
	}
	return m
}

// interfere does what m says. The download waits meanwhile, so all of it happens before the commit.
func (d *downloads) interfere(m *interference, cancel func()) {
	if m.edits {
		d.target.edit(d.trial)
	}
	partIsGone := m.deletes && os.Remove(d.target.path+".fetch-part") == nil
	if partIsGone {
		d.seen.note(deletedPart)
	}
	if m.rival != nil {
		d.seen.note(rivalProcess)
		m.rival.start()
	}
	// With no lock in its way, the rival leaves a part or a file of its own.
	if m.rival != nil && partIsGone {
		m.rival.wait()
	}
	if m.freezes {
		m.leftovers = snapshot(filepath.Dir(d.target.path))
	}
	if m.cancels {
		d.seen.note(cancellation)
		cancel()
	}
}

func (d *downloads) saveWithInterference() {
	ctx, cancel := context.WithCancel(d.Context())
	defer cancel()
	m := d.drawInterference()
	interfere := sync.OnceFunc(func() { d.interfere(m, cancel) })
	progress := fetch.WithProgress(func(p fetch.Progress) {
		if p.Done > m.at {
			interfere()
		}
	})
	client := d.newClient(d.site.sshDir)
	defer client.Close()
	result, err := client.Download(ctx, d.url, d.target.path, d.segments(), progress)
	d.noteOutcome("Download", err)
	d.seen.note(string(result.Status))

	how, before := outcomeOf(err), d.target.old
	report := fmt.Sprintf("got %+v (part deleted: %t)", result, m.deletes)
	if m.rival != nil && m.rival.isStarted() {
		how = d.awaitRival(m.rival, how, report)
		report += ", and " + m.rival.report()
	}
	d.target.checkAndAdvance(d.trial, how, report)
	if m.leftovers != nil {
		d.seen.note(frozenFolder)
		d.target.path = filepath.Join(m.leftovers.Write(d, d.TempDir()), "f")
		d.target.old = before
	}
}

// awaitRival waits for the rival, and returns what the two calls claim together.
func (d *downloads) awaitRival(rival *killableProcess, own outcome, report string) outcome {
	if own == outcomeFailure {
		return rival.wait()
	}
	defer rival.wait()
	d.target.check(d.trial, own, report) // before the rival can repair it
	return own
}

// snapshot reads the record first, so that it claims no more than the part holds.
func snapshot(dir string) testfile.Tree {
	tree := testfile.Tree{}
	for _, name := range []string{"f.fetch-record", "f.fetch-part", "f"} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			tree[name] = string(content)
		}
	}
	return tree
}

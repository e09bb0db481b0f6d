package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

var mirroredNames = []string{"a.bin", "b.bin", "x/c.bin", "x/y/d.bin"}

// mirrors are the calls that save one tree.
type mirrors struct {
	*trial
	site    *unreliableSite
	dir     string
	targets []*guardedFile
}

func tryMirrors(tr *trial) {
	tr.seen.require(brokenListing)
	m := &mirrors{trial: tr, site: tr.startSite(mirroredNames, 1000, 70_000, 600_000), dir: tr.TempDir()}
	for i, name := range mirroredNames {
		m.targets = append(m.targets, &guardedFile{path: filepath.Join(m.dir, filepath.FromSlash(name)), source: m.site.files[i]})
	}
	for range faultyCalls - 1 {
		tr.beginCall(m.site, tr.anyTimeout())
		tr.noteOutcome("Mirror", m.mirrorWithInterference())
	}

	tr.beginLastCall(m.site)
	must(tr, m.mirror(tr.Context()))
	want := testfile.Tree{}
	for i, name := range mirroredNames {
		want[name] = string(m.targets[i].old)
	}
	want.Check(tr, m.dir)
}

// mirrorWithInterference may cancel the call, or edit one file, when that file is under way.
func (m *mirrors) mirrorWithInterference() error {
	ctx, cancel := context.WithCancel(m.Context())
	defer cancel()
	victim, interference := pick(m.trial, m.targets...), pick(m.trial, noFault, noFault, localEdit, cancellation)
	edited := false
	interfere := sync.OnceFunc(func() {
		switch interference {
		case localEdit:
			victim.edit(m.trial)
			edited = true
		case cancellation:
			cancel()
		}
	})
	var filesDone int
	err := m.mirror(ctx, fetch.WithProgress(func(p fetch.Progress) {
		hasEnded := p.FilesDone > filesDone || p.FilesDone == p.Files // an edit after that is none of the call's business
		if filesDone = p.FilesDone; !hasEnded && p.Done > 0 && path.Base(p.URL) == filepath.Base(victim.path) {
			interfere()
		}
	}))
	// No later mirror may replace the edit, so the user gives it up.
	if edited {
		must(m, os.Remove(victim.path))
		victim.old = nil
	}
	return err
}

// mirror checks each file against its own result. Without any error, none may be missing.
func (m *mirrors) mirror(ctx context.Context, options ...fetch.Option) (err error) {
	client := m.newClient(m.site.sshDir)
	defer client.Close()
	results := map[string]fetch.Result{}
	for result := range client.Mirror(ctx, m.site.url, m.dir, append(options, m.segments())...) {
		results[path.Base(result.URL)] = result
		err = errors.Join(err, result.Err)
	}
	for _, target := range m.targets {
		result, reported := results[filepath.Base(target.path)]
		how := outcomeOf(err)
		if reported {
			how = outcomeOf(result.Err)
		}
		target.checkAndAdvance(m.trial, how, fmt.Sprintf("%s gave %+v, and the mirror %v", filepath.Base(target.path), result, err))
	}
	return err
}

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
	needAttributes(tr.T) // only they let a mirror replace its own files
	tr.seen.demand(brokenListing)
	m := &mirrors{trial: tr, site: tr.startSite(mirroredNames, 1000, 70_000, 600_000), dir: tr.TempDir()}
	for i, name := range mirroredNames {
		m.targets = append(m.targets, &guardedFile{path: filepath.Join(m.dir, filepath.FromSlash(name)), source: m.site.files[i]})
	}
	for range faultyCalls - 1 {
		tr.beginCall(m.site, tr.anyPatience())
		tr.noteOutcome("Mirror", m.mirrorAmidMeddling())
	}

	tr.beginLastCall(m.site)
	must(tr, m.mirror(tr.Context()))
	want := testfile.Tree{}
	for i, name := range mirroredNames {
		want[name] = string(m.targets[i].old)
	}
	want.Check(tr, m.dir)
}

// mirrorAmidMeddling may cancel the call, or edit one file, when that file is under way.
func (m *mirrors) mirrorAmidMeddling() error {
	ctx, cancel := context.WithCancel(m.Context())
	defer cancel()
	victim, meddling := pick(m.trial, m.targets...), pick(m.trial, noFault, noFault, localEdit, cancellation)
	edited := false
	meddle := sync.OnceFunc(func() {
		switch meddling {
		case localEdit:
			victim.edit(m.trial)
			edited = true
		case cancellation:
			cancel()
		}
	})
	err := m.mirror(ctx, fetch.WithProgress(func(p fetch.Progress) {
		if p.Done > 0 && path.Base(p.URL) == filepath.Base(victim.path) {
			meddle()
		}
	}))
	// No later mirror may replace the edit, so the user gives it up.
	if edited {
		must(m, os.Remove(victim.path))
		victim.old = nil
	}
	return err
}

// mirror holds each file to its own result. Without any error, none may be missing.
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
		how := endingOf(err)
		if reported {
			how = endingOf(result.Err)
		}
		target.settle(m.trial, how, fmt.Sprintf("%s gave %+v, and the mirror %v", filepath.Base(target.path), result, err))
	}
	return err
}

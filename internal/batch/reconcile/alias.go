package reconcile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/upload"
)

// This file finds the overlaps that URLs do not show, as between a path and an
// SFTP URL of the same disk, before they could cost a file.

// maxSample is how many of the names in the source's own folder are kept, to know that folder by.
const maxSample = 16

// distinctness is what a run has learnt of its two sides.
type distinctness struct {
	// mu guards the rest, and is held while the sides are asked.
	mu                  sync.Mutex
	notNested, notEqual bool
	// suspects are the target's folders whose paths end as the source's does.
	suspects [][]string
}

func (c *copier) mayHideOverlap() bool {
	return !c.dryRun && (!c.source.isLocal() || !c.target.isLocal())
}

// checkDistinct comes before a change. f is the file that it is for, or nil. An overlap ends the run.
func (c *copier) checkDistinct(f *file) (err error) {
	if !c.mayHideOverlap() {
		return nil
	}
	known := &c.apart
	known.mu.Lock()
	defer known.mu.Unlock()
	if !known.notNested {
		err = c.checkNotNested()
		known.notNested = err == nil
	}
	if err == nil && c.job.Move && !known.notEqual { // a move must not take its source for the copy
		if !c.isOnlyInSource(f) {
			err = c.checkDiffer(nil, nil)
		}
		known.notEqual = err == nil
	}
	if err != nil {
		c.abort(err)
	}
	return err
}

// tails returns each ending of the side's path. Were the side inside the other, it would be there under one of them.
func (s Side) tails() (tails [][]string) {
	names := slices.DeleteFunc(s.URL.Segments(), func(name string) bool { return name == "" || name == "~" })
	for i := range names {
		tails = append(tails, names[i:])
	}
	return tails
}

// suspectsIn returns the target's folders that the source could be.
func (r *run) suspectsIn(x *index) [][]string {
	return slices.DeleteFunc(r.source.tails(), func(tail []string) bool {
		found, _ := x.find(tail, aFolder)
		return found == nil
	})
}

func (c *copier) checkNotNested() error {
	for _, folder := range c.apart.suspects {
		if err := c.checkDiffer(folder, nil); err != nil {
			return err
		}
	}
	for _, folder := range c.target.tails() {
		if !c.source.hasFolder(c.ctx, folder) {
			continue
		}
		if err := c.checkDiffer(nil, folder); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) isOnlyInSource(f *file) bool {
	inTarget, err := c.target.has(c.ctx, f.path)
	if inTarget || err != nil {
		return false
	}
	inSource, _ := c.source.has(c.ctx, f.path)
	return inSource
}

// checkHoldsNoSource asks about each of those folders of the target that has half of the
// sample's names. So it finds a source whose URL has no path to go by.
func (c *copier) checkHoldsNoSource(folders map[*shelf][]string, sample []string) error {
	if !c.mayHideOverlap() {
		return nil
	}
	for s, path := range folders {
		lacked := slices.DeleteFunc(slices.Clone(sample), func(name string) bool { return len(c.index.alike(s, name)) > 0 })
		if len(path) == 0 || len(lacked) > len(sample)/2 {
			continue
		}
		if err := c.checkDiffer(path, nil); err != nil {
			return err
		}
	}
	return nil
}

// checkDiffer puts an empty file in a folder of the target for a moment, and looks for it in one of the source.
func (c *copier) checkDiffer(inTarget, inSource []string) error {
	name := "fetch-" + rand.Text()[:12] + ".part"
	path := append(slices.Clip(inTarget), name)
	if err := c.provideTarget(); err != nil {
		return err
	}
	if err := c.makeEmptyFile(path); err != nil {
		return err
	}
	isSame, err := c.source.has(c.ctx, append(slices.Clip(inSource), name))
	if c.remove(path, false) != nil {
		c.warn("an empty file could not be removed", c.target.URL.Join(path...))
	}
	if errors.Is(err, fs.ErrPermission) { // as some stores say of a missing key
		return nil
	}
	return cmp.Or(err, errorIf(isSame, errOverlap))
}

func (c *copier) makeEmptyFile(path []string) error {
	if c.target.isLocal() {
		return fault.Local(os.WriteFile(c.target.localPath(path), nil, 0o666))
	}
	job := upload.Job{Target: c.target.transfer(c.target.URL.Join(path...))}
	_, err := job.FromReader(c.ctx, strings.NewReader(""))
	return err
}

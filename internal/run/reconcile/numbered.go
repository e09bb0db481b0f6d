package reconcile

import (
	"github.com/fetch/fetch/internal/base/filename"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/transfer"
)

// This file finds numbered names, for the files whose own names the target has other bytes under.

// settleNames goes on with each file that waits for a name, until none does. It comes after the walk,
// so that no numbered name is one that another file of the source needs.
func (c *copier) settleNames() {
	for c.resolveNames(); c.toNumber.len() > 0 && c.ctx.Err() == nil; c.resolveNames() {
		for _, f := range c.toNumber.take() {
			if !c.takeNextNumber(f) {
				c.reportFile(f, c.failure(f, transfer.ErrNoFreeName))
				continue
			}
			c.submit(f.info.Size, func() { c.lookUpAndUpdate(f) })
		}
		c.runner.Wait()
	}
}

// takeNextNumber gives f the next name that is free, or that may be an earlier run's copy of it.
func (c *copier) takeNextNumber(f *file) (ok bool) {
	if f.number == 0 {
		f.wantedName = f.path[len(f.path)-1]
	}
	f.isUnlisted, f.lostRace, f.whyNotReplace = false, false, nil
	for f.number++; f.number < transfer.MaxNumber; f.number++ {
		f.path = append(parentOf(f.path), filename.Numbered(f.wantedName, f.number))
		switch records := c.index.named(f.path); {
		case len(records) == 0 && c.names.claims.Take(f.name(), f.url.String()) != naming.Contested:
			f.old, f.mayBeUnlisted = nil, true
			return true
		case len(records) == 1 && mayBeCopyOf(records[0], f):
			f.old, f.mayBeUnlisted = records[0].info(), false
			return true
		}
	}
	return false
}

func mayBeCopyOf(r *record, f *file) bool {
	isUnclaimedFile := r.kind == aFile && !r.is(wanted|marksFolder)
	return isUnclaimedFile && !transfer.DifferInSize(*r.info(), f.info)
}

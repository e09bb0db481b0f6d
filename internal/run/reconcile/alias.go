package reconcile

import (
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/syncstate"
	"github.com/fetch/fetch/schemes"
)

// This file decides which name of the source gets the file that an alias stands for.

// alias is a name of the source that the target does not list.
type alias struct {
	path []string
	// info is the target's answer for it.
	info schemes.Info
	// file is nil if this run has written it, and added otherwise.
	file  *file
	added *addedFile
	// stored is the listed file that it stands for. Its record is nil if there is none.
	stored entry
	// isShared says that a probe has shown another alias to lead to the same file.
	isShared bool
}

// changesTarget reports that a's file was, or is to be, written.
func (a *alias) changesTarget() bool {
	if a.file == nil {
		return true
	}
	if a.file.isLeftOut {
		return false
	}
	return !a.file.isEqual() || version.Changed(*a.file.old, a.info)
}

// assign gives each stored file to one name of the source, and fails any other that leads to it.
func (n *nameCheck) assign(aliases []*alias) {
	claimants := map[*record]int{}
	for _, a := range aliases {
		claimants[a.stored.record]++
	}
	// A name whose bytes are there already has the better claim.
	slices.SortStableFunc(aliases, func(a, b *alias) int { return rank(a) - rank(b) })
	for _, a := range aliases {
		if a.stored.record == nil {
			n.assignUnlisted(a)
			continue
		}
		wasWrittenOverShared := a.file == nil && claimants[a.stored.record] > 1
		isContested := n.isClaimed(a.stored) || wasWrittenOverShared
		wasProtected := n.claim(a.stored)
		switch {
		case a.file != nil && a.file.isLeftOut:
		case isContested:
			n.failContested(a)
		case a.file == nil:
			n.confirm(*a.added, *a.stored.info())
		default:
			n.names.respelled++
			n.proceedAsAlias(a, wasProtected)
		}
	}
}

// rank orders the aliases by their claims to a file, the best first.
func rank(a *alias) int {
	switch {
	case a.changesTarget():
		return 2
	case a.file.isLeftOut: // its bytes were not compared
		return 1
	}
	return 0
}

// assignUnlisted takes a name that stands for no listed file. A server may hide some names, and a cache answer for a file that is gone.
func (n *nameCheck) assignUnlisted(a *alias) {
	isReliable := a.info.Size >= 0 && !n.target.MayBeCached(a.info)
	moveWouldReplace := n.options.Move && a.changesTarget() && a.info.Size >= 0
	switch f := a.file; {
	case a.isShared && a.changesTarget():
		n.failAlias(a, errContested(strings.Join(a.path, "/")))
	case f == nil && isReliable:
		n.confirm(*a.added, a.info)
	case f == nil:
		n.failAlias(a, fault.New(fault.ErrChecksum, "the server accepted the upload, but does not list the file"))
	case f.isLeftOut:
	case moveWouldReplace && !n.isOwnCopy(f, a.info): // it may be another name's only copy
		n.failAlias(a, fault.New(fs.ErrExist, "the target answers for %s with other bytes, but lists no such file", f.name()))
	case isReliable:
		n.proceed(f, &a.info)
	case n.dryRun || n.folders.prepareWrite(true) == nil:
		n.proceed(f, nil)
	}
}

// isOwnCopy reports that stored is the very file that an earlier run stored for f.
func (n *nameCheck) isOwnCopy(f *file, stored schemes.Info) bool {
	_, isUntouched := n.history.hasCopied(f, stored)
	return isUntouched
}

// failAlias reports err, and keeps a move from removing the source.
func (n *nameCheck) failAlias(a *alias, err error) {
	if a.file != nil {
		n.report(n.failure(a.file, err))
		return
	}
	n.fail(n.target.URL.Join(a.path...), err)
	n.moves.keepSource(a.path)
}

// isClaimed reports that another name of the source has e.
func (n *nameCheck) isClaimed(e entry) bool {
	old := n.index.find(e.path(), aFile).record
	wasWanted := old != nil && old.is(wanted)
	return e.is(wanted) || wasWanted || n.names.claims.Has(strings.Join(e.path(), "/"))
}

// claim keeps e from being removed, and reports whether it was protected already.
func (n *nameCheck) claim(e entry) (wasProtected bool) {
	e.marks |= wanted
	if old := n.index.find(e.path(), aFile).record; old != nil {
		old.marks |= wanted
	}
	return e.is(protected)
}

func (n *nameCheck) failContested(a *alias) {
	name, stored := strings.Join(a.path, "/"), strings.Join(a.stored.path(), "/")
	n.failAlias(a, fault.New(fs.ErrExist, "the target takes %s for %s, which another file of the source has", name, stored))
	if a.file == nil {
		n.overwritten[stored] = true
		n.history.state.Put(stored, syncstate.Entry{})
		n.moves.keepSource(a.stored.path())
	}
}

// proceedAsAlias replaces a file of another spelling only if it is known to be this name's copy, or could be deleted anyway.
func (n *nameCheck) proceedAsAlias(a *alias, wasProtected bool) {
	f, stored := a.file, strings.Join(a.stored.path(), "/")
	listed := a.stored.info()
	hasCopied, isUntouched := n.history.hasCopied(f, *listed)
	isSameText := norm.NFC.String(stored) == norm.NFC.String(f.name())
	couldBeDeleted := n.options.Delete && !wasProtected
	mayReplace := isUntouched
	if !n.options.Move { // otherwise it may be the only copy of a file that was moved
		mayReplace = hasCopied || isSameText || couldBeDeleted
	}
	if !mayReplace && !n.options.Check {
		f.protection = fault.New(fs.ErrExist, "the target takes %s for %s, which has other bytes", f.name(), stored)
		if !n.options.Move && !wasProtected {
			f.protection = fault.Mark(fault.Delete, f.protection)
		}
	}
	n.proceed(f, listed)
}

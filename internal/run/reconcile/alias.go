package reconcile

import (
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/syncstate"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// This file decides which name of the source gets the file that an alias stands for, and then how that file is found.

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
		n.reportFile(a.file, n.failure(a.file, err))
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
		f.whyNotReplace = fault.New(fs.ErrExist, "the target takes %s for %s, which has other bytes", f.name(), stored)
		if !n.options.Move && !wasProtected {
			f.whyNotReplace = fault.Mark(fault.Delete, f.whyNotReplace)
		}
	}
	n.proceed(f, listed)
}

// The rest finds the listed file that each alias stands for. That file has the size and the
// version with which the target answers for the alias. Where several have, the target is probed.

// fingerprint is what a listing and an answer have in common if they describe one file.
type fingerprint struct {
	size int64
	// tag is empty, and modTime is not, if the target's listing has no tags.
	tag     string
	modTime int64
}

func fingerprintOf(info schemes.Info, byTag bool) fingerprint {
	if byTag {
		return fingerprint{size: info.Size, tag: version.TagOf(info)}
	}
	return fingerprint{size: info.Size, modTime: info.ModTime.Unix()}
}

// lookalikes are the aliases and the listed files that have the same fingerprint.
type lookalikes struct {
	aliases []*alias
	// unclaimed are those of listed that no other name of the source has.
	listed, unclaimed []entry
}

// identify sets the stored file of each alias that has one.
func (n *nameCheck) identify(aliases []*alias) error {
	files, err := n.storedFiles()
	if err != nil {
		return err
	}
	// If something is written or moved, it matters which alias has which file. Otherwise the files need only be protected.
	mustBeExact := n.options.Move || slices.ContainsFunc(aliases, (*alias).changesTarget)
	var doubtful, unmatched []*alias
	isLookalike := map[*record]bool{}
	for _, group := range n.groupByFingerprint(aliases, files) {
		if n.pairUp(group, mustBeExact) {
			continue
		}
		if doubtful = append(doubtful, group.aliases...); len(group.listed) == 0 { // the answer may be a cache's, or in another form
			unmatched = append(unmatched, group.aliases...)
		}
		for _, e := range group.listed {
			isLookalike[e.record] = true
		}
	}
	if len(doubtful) == 0 || n.dryRun {
		return nil
	}
	// No file is ruled out that would be deleted for it, since another writer may have changed its fingerprint.
	candidates := slices.DeleteFunc(files, func(e entry) bool {
		wouldBeDeleted := n.options.Delete && !n.isClaimed(e)
		mayBeAliased := isLookalike[e.record] || n.mayBeAny(e, unmatched)
		return !wouldBeDeleted && !mayBeAliased
	})
	if mayCollide := mustBeExact && len(doubtful) > 1; len(candidates) == 0 && !mayCollide {
		return nil
	}
	return n.probe(doubtful, candidates)
}

// storedFiles returns the target's files. It lists them again if this run has written any.
func (n *nameCheck) storedFiles() (files []entry, err error) {
	current := n.index
	if n.names.hasWritten.Load() {
		if current, err = listTarget(n.syncer); err != nil {
			return nil, err
		}
	}
	for e := range current.all() {
		if e.kind == aFile && !tempname.Is(e.name) {
			files = append(files, e)
		}
	}
	return files, nil
}

func (n *nameCheck) groupByFingerprint(aliases []*alias, files []entry) (groups []*lookalikes) {
	byTag := !slices.ContainsFunc(aliases, func(a *alias) bool { return version.TagOf(a.info) == "" }) &&
		!slices.ContainsFunc(files, func(e entry) bool { return e.version == "" })
	byFingerprint := map[fingerprint]*lookalikes{}
	for _, a := range aliases {
		key := fingerprintOf(a.info, byTag)
		if byFingerprint[key] == nil {
			byFingerprint[key] = new(lookalikes)
			groups = append(groups, byFingerprint[key])
		}
		byFingerprint[key].aliases = append(byFingerprint[key].aliases, a)
	}
	for _, e := range files {
		group := byFingerprint[fingerprintOf(*e.info(), byTag)]
		if group == nil {
			continue
		}
		if group.listed = append(group.listed, e); !n.isClaimed(e) {
			group.unclaimed = append(group.unclaimed, e)
		}
	}
	return groups
}

// pairUp gives the aliases their files without a probe, if it cannot be wrong in a way that matters.
func (n *nameCheck) pairUp(group *lookalikes, mustBeExact bool) (ok bool) {
	aliases, files := group.aliases, group.unclaimed
	isUnique := len(aliases) == 1 && len(files) == 1 && len(group.listed) == 1
	// A run that deletes must know which of the files are extra.
	hasEnough := len(files) == len(aliases) || len(files) > len(aliases) && !n.options.Delete
	isHarmless := hasEnough && !mustBeExact
	isBestGuess := n.dryRun && len(files) >= len(aliases) // a dry run cannot probe
	if isAllowed := isUnique || isHarmless || isBestGuess; !isAllowed {
		return false
	}
	for i, a := range aliases {
		a.stored = files[i]
	}
	return true
}

// mayBeAny reports that one of the aliases could stand for e, though their fingerprints differ.
func (n *nameCheck) mayBeAny(e entry, aliases []*alias) bool {
	return slices.ContainsFunc(aliases, func(a *alias) bool { return n.target.MayBeCached(a.info) || !transfer.DifferInSize(*e.info(), a.info) })
}

// probe asks the target which of the candidates each alias leads to.
func (n *nameCheck) probe(aliases []*alias, candidates []entry) error {
	var written, others [][]string
	for _, a := range aliases {
		written = append(written, a.path)
	}
	for _, e := range candidates {
		others = append(others, e.path())
	}
	numbers, err := probeNames(n.syncer, written, others)
	if err != nil {
		return err
	}
	stored := map[int]entry{}
	for i, e := range candidates {
		if number := numbers[len(aliases)+i]; number >= 0 {
			stored[number] = e
		}
	}
	shares := map[int]int{}
	for _, number := range numbers[:len(aliases)] {
		shares[number]++
	}
	for i, a := range aliases {
		a.stored, a.isShared = stored[numbers[i]], numbers[i] >= 0 && shares[numbers[i]] > 1
	}
	return nil
}

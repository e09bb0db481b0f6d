package reconcile

import (
	"slices"

	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

// This file finds the listed file that each alias stands for. That file has the size and the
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

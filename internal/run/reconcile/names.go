package reconcile

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/syncstate"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
)

// This file deals with a target that stores a file under another name than it was given: in another case
// or Unicode form, or with a dot trimmed. It predicts none of that. A name is an alias if the target
// answers for it and does not list it, and alias.go finds the listed file that it stands for.

// addedFile is one that this run has stored on a server, and that a listing is yet to show.
type addedFile struct {
	path []string
	size int64
	// entry is recorded once the name is known to be the file's own.
	entry syncstate.Entry
}

// newNames has the files whose names the target did not list, until resolveNames has found out what it stores them as.
type newNames struct {
	// claims has all those names.
	claims *naming.Claims
	// unlisted has the files that the target answers for all the same, and added those that this run has stored.
	unlisted collector[*file]
	added    collector[addedFile]
	// leftOut has the files of other shards or ages.
	leftOut collector[*file]
	// respelled counts the files that the target had under other spellings.
	respelled int
	// hasWritten says that the index is out of date.
	hasWritten atomic.Bool
}

// lookUpLeftOut has resolveNames find the copies of the files that this run leaves out, so that they are neither replaced nor removed.
func (c *copier) lookUpLeftOut() {
	run.Each(c.runner, c.names.leftOut.take(), func(f *file) {
		switch err := c.examiner.lookUpUnlisted(f); {
		case err != nil:
			c.failFile(f, err)
		case f.isUnlisted:
			c.names.unlisted.add(f)
		}
	})
}

// resolveNames finds out what each new name was stored as, and goes on with the files that waited for that.
func (c *copier) resolveNames() {
	for c.ctx.Err() == nil {
		waiting, added := c.names.unlisted.take(), c.names.added.take()
		if len(waiting)+len(added) == 0 {
			return
		}
		if slices.ContainsFunc(waiting, func(f *file) bool { return !f.isEqual() && !f.isLeftOut }) {
			c.lookUpLeftOut()
			waiting = append(waiting, c.names.unlisted.take()...)
		}
		n := &nameCheck{copier: c, waiting: waiting, added: added}
		if err := n.resolve(); err != nil {
			n.failAll(err)
		}
		c.runner.Wait()
	}
}

// nameCheck is one round of resolveNames.
type nameCheck struct {
	*copier
	waiting []*file
	added   []addedFile
	// listed has those of their names that the target lists as they are spelled.
	listed map[string]*schemes.Info
	// overwritten has the names of added whose files another name was stored onto.
	overwritten map[string]bool
}

func (n *nameCheck) resolve() (err error) {
	if n.listed, err = n.relist(); err != nil {
		return err
	}
	aliases, err := n.findAliases()
	if err != nil {
		return err
	}
	n.overwritten = map[string]bool{}
	if len(aliases) > 0 {
		if err := n.identify(aliases); err != nil {
			return err
		}
		n.assign(aliases)
	}
	for _, a := range n.added {
		if name := strings.Join(a.path, "/"); n.listed[name] != nil && !n.overwritten[name] {
			n.confirm(a, *n.listed[name])
		}
	}
	for _, f := range n.waiting {
		switch listed := n.listed[f.name()]; {
		case listed == nil, f.isLeftOut:
		case n.overwritten[f.name()]:
			n.reportFile(f, n.failure(f, errContested(f.name())))
		default: // another writer has just stored it
			n.proceed(f, listed)
		}
	}
	return nil
}

// confirm records a new copy, unless the target shows another size than was sent.
func (n *nameCheck) confirm(a addedFile, shown schemes.Info) {
	if transfer.DifferInSize(schemes.Info{Size: a.size}, shown) {
		n.fail(n.target.URL.Join(a.path...), fault.New(fault.ErrChecksum, "the server accepted %d bytes, but lists %d", a.size, shown.Size))
		n.moves.keepSource(a.path)
		return
	}
	name := strings.Join(a.path, "/")
	n.history.state.Put(name, withTimeOf(a.entry, shown))
	if n.options.Move && !n.target.IsStore() { // no cache answers for a store
		n.moves.listedCopies[name] = new(shown)
	}
}

// failAll keeps the run from removing anything whose name is in doubt.
func (n *nameCheck) failAll(err error) {
	n.fail(n.target.URL, err)
	n.moves.queued.take()
	for _, f := range n.waiting {
		n.reportFile(f, n.failure(f, fault.New(fault.Cause(err), "cannot tell which file the target takes %s for", f.name())))
	}
}

// findAliases returns the names that the target does not list, each with what the target answers for it now.
func (n *nameCheck) findAliases() (aliases []*alias, _ error) {
	for i, a := range n.added {
		if n.listed[strings.Join(a.path, "/")] == nil {
			aliases = append(aliases, &alias{path: a.path, added: &n.added[i]})
		}
	}
	for _, f := range n.waiting {
		if n.listed[f.name()] == nil {
			aliases = append(aliases, &alias{path: f.path, info: *f.old, file: f})
		}
	}
	if !n.names.hasWritten.Load() {
		return aliases, nil
	}
	var failures collector[error]
	run.Each(n.runner, aliases, func(a *alias) { // any write may have been to the file that it stands for
		found, err := n.target.LookUp(n.ctx, a.path)
		if a.info = (schemes.Info{Size: -1}); found != nil {
			a.info = *found
		}
		failures.add(err)
	})
	return aliases, cmp.Or(failures.take()...)
}

// proceed updates f, now that old is known to be the target's file. It compares them again unless old is what it compared.
func (n *nameCheck) proceed(f *file, old *schemes.Info) {
	isCompared := old != nil && version.MatchesListing(*old, *f.old) && !version.Changed(*old, *f.old)
	if f.isUnlisted = false; !isCompared {
		f.old = old
	}
	if isAnothersWrite := f.lostRace && !n.options.Move; isAnothersWrite && f.whyNotReplace == nil {
		f.whyNotReplace = fault.New(fs.ErrExist, "%s was written to during the sync, so it is left as it is", f.name())
	}
	n.submit(f.info.Size, func() {
		if isCompared {
			n.update(f)
		} else {
			n.examineAndUpdate(f)
		}
	})
}

// relist returns the entries of those files that the target now lists, on each level as they are spelled.
func (n *nameCheck) relist() (map[string]*schemes.Info, error) {
	var paths [][]string
	for _, f := range n.waiting {
		paths = append(paths, f.path)
	}
	for _, a := range n.added {
		paths = append(paths, a.path)
	}
	sought := n.namesToSeek(paths)
	byDepth := map[int][]*soughtNames{}
	for _, s := range sought {
		byDepth[len(s.folder)] = append(byDepth[len(s.folder)], s)
	}
	var failures collector[error]
	for _, depth := range slices.Sorted(maps.Keys(byDepth)) {
		run.Each(n.runner, byDepth[depth], func(s *soughtNames) {
			if s.isNew && !sought[strings.Join(parentOf(s.folder), "/")].folders[s.folder[depth-1]] {
				return // the folder itself has another name
			}
			err := walk.EachEntry(n.ctx, n.target.Lister(), n.target.FolderURL(s.folder), s.note)
			failures.add(errorIf(!errors.Is(err, fs.ErrNotExist), err))
		})
	}
	listed := map[string]*schemes.Info{}
	for _, path := range paths {
		if info := sought[strings.Join(parentOf(path), "/")].files[path[len(path)-1]]; info != nil {
			listed[strings.Join(path, "/")] = info
		}
	}
	return listed, cmp.Or(append(failures.take(), n.ctx.Err())...)
}

// soughtNames are those that one folder's listing is searched for. A file is nil, and a folder false, until it is found.
type soughtNames struct {
	folder []string
	// isNew says that the folder is not in the index.
	isNew   bool
	files   map[string]*schemes.Info
	folders map[string]bool
}

func (s *soughtNames) note(e schemes.Info) {
	if _, isSought := s.files[e.Name]; isSought && !e.Mode.IsDir() {
		s.files[e.Name] = &schemes.Info{
			Size: e.Size, ModTime: e.ModTime, Version: e.Version, VersionMayBeStale: e.VersionMayBeStale, Digest: e.Digest, Approximate: e.Approximate,
		}
	}
	if _, isSought := s.folders[e.Name]; isSought && e.Mode.IsDir() {
		s.folders[e.Name] = true
	}
}

// namesToSeek returns the files at paths, and the folders above them that are new, by the folder that each is in.
func (n *nameCheck) namesToSeek(paths [][]string) map[string]*soughtNames {
	sought := map[string]*soughtNames{}
	in := func(folder []string) *soughtNames {
		key := strings.Join(folder, "/")
		if sought[key] == nil {
			sought[key] = &soughtNames{folder: folder, files: map[string]*schemes.Info{}, folders: map[string]bool{}}
			sought[key].isNew = len(folder) > 0 && n.index.find(folder, aFolder).record == nil
		}
		return sought[key]
	}
	for _, path := range paths {
		in(parentOf(path)).files[path[len(path)-1]] = nil
		for folder := parentOf(path); in(folder).isNew; folder = parentOf(folder) {
			in(parentOf(folder)).folders[folder[len(folder)-1]] = false
		}
	}
	return sought
}

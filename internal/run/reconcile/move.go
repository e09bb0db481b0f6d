package reconcile

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file removes the sources of a move. That comes after every write, so
// that no later one can replace a copy which has already been verified.

// movedFile is what is kept of a [file] until its source is removed.
type movedFile struct {
	url              *uri.URL
	sourcePath, path []string
	isLink           bool
	// read is the version of the source that copy has the bytes of. copy is nil if the target gave no description.
	read version.Stamp
	copy *version.Stamp
	// sums are the digests of those bytes, if this run sent them to a server.
	sums []digest.Digest
}

var (
	errSourceChanged = fault.New(schemes.ErrChanged, "it has changed since it was copied, so it is kept")
	errCopyChanged   = fault.New(schemes.ErrChanged, "its copy has changed or gone, so it is kept")
)

// prepareMove looks at a target file that a move would keep or replace.
func (c *copier) prepareMove(f *file) error {
	if !c.job.Move || c.dryRun || f.old == nil {
		return nil
	}
	if err := c.overlap.checkSeparate(parentOf(f.sourcePath), parentOf(f.path)); err != nil {
		if errors.Is(err, errOverlap) {
			c.abort(err)
		}
		return err
	}
	if !f.isEqual || !c.source.isStore() || !c.target.isStore() {
		return nil
	}
	source, sourceErr := c.source.lookUp(c.ctx, f.sourcePath)
	copied, copyErr := c.target.lookUp(c.ctx, f.path)
	f.isEqual = source != nil && copied != nil && lostMetadata(*source, *copied) == "" && hasProperties(*source, *copied)
	return errors.Join(sourceErr, copyErr)
}

func (c *copier) queueRemoval(f *file) {
	if c.job.Scope.Selection.Filter.Protects(f.sourcePath, false) {
		c.warn("copied but not removed, since an exclude matches the end of its path", f.url)
		return
	}
	m := movedFile{url: f.url, sourcePath: f.sourcePath, path: f.path, isLink: f.isLink, read: f.read, sums: f.sums}
	if f.old != nil {
		m.copy = new(version.Of(*f.old))
	}
	if c.dryRun {
		m.read.Size = f.info.Size
	}
	c.moved.add(m)
}

// mover removes the sources of one run.
type mover struct {
	*copier
	// flushed has the local folders whose names are on the disk.
	flushed memo[struct{}]
	// unlinking is held while a local file is checked and removed, since that changes the inode of its other hard links.
	unlinking sync.Mutex
}

// removeSources takes the links first, since they are checked through the files that they lead to.
func (c *copier) removeSources() {
	m := &mover{copier: c}
	files := slices.DeleteFunc(c.moved.take(), func(f movedFile) bool { return c.kept[strings.Join(f.path, "/")] })
	links := slices.DeleteFunc(slices.Clone(files), func(f movedFile) bool { return !f.isLink })
	for _, group := range [][]movedFile{links, slices.DeleteFunc(files, func(f movedFile) bool { return f.isLink })} {
		forEach(c.syncer, group, m.removeSource)
	}
}

func (m *mover) removeSource(f movedFile) {
	outcome := run.Outcome{URL: f.url.Redacted(), Status: download.Deleted, Size: f.read.Size}
	if m.source.isLocal() {
		outcome.Path = m.source.localPath(f.sourcePath)
	}
	if m.dryRun {
		m.report(outcome)
		return
	}
	copied, err := m.verifyCopy(f)
	if err == nil {
		if err = m.removeIfCopied(f, copied); m.hasVanished(f.sourcePath, err) {
			m.vanished.add(vanishedFile{f.sourcePath, outcome})
			return
		}
	}
	outcome.Err = fault.Before("remove", f.url, err)
	m.report(outcome)
}

// verifyCopy returns the description of a copy that is on the target's disk, and has the bytes that were read.
func (m *mover) verifyCopy(f movedFile) (copied schemes.Info, err error) {
	if err := m.flush(f.path); err != nil {
		return copied, fmt.Errorf("the copy cannot be flushed, so the source is kept: %w", fault.Cause(err))
	}
	now, err := m.target.lookUp(m.ctx, f.path)
	switch {
	case err != nil:
		return copied, err
	case now == nil:
		return copied, errCopyChanged
	case f.sums != nil:
		return *now, m.checkSums(f, *now)
	case f.copy == nil || version.Changed(infoOf(*f.copy), *now):
		return copied, errCopyChanged
	}
	return *now, nil
}

func (m *mover) flush(path []string) error {
	err := m.target.flush(m.ctx, path)
	if err != nil || !m.target.isLocal() {
		return err
	}
	// The run may have made any of the folders above, up to the target's own.
	for dir := filepath.Dir(m.target.localPath(path)); ; dir = filepath.Dir(dir) {
		above := filepath.Dir(dir)
		m.flushed.get(above, func() struct{} {
			disk.FlushFolder(above)
			return struct{}{}
		})
		if above == dir {
			return nil
		}
	}
}

// checkSums reads the copy back, unless a store states its digest.
func (m *mover) checkSums(f movedFile, copied schemes.Info) error {
	if stated, _ := likelyDigest(copied); m.target.isStore() && slices.Contains(f.sums, stated) {
		return nil
	}
	body, info, err := m.target.open(m.ctx, m.target.URL.Join(f.path...), exactly(m.listedCopies[strings.Join(f.path, "/")]))
	var stored digest.Digest
	if err == nil {
		defer body.Close()
		stored, err = hash(m.ctx, body, f.sums[0].Algorithm(), info.Size)
	}
	if err != nil {
		return fmt.Errorf("the copy cannot be read back, so the source is kept: %w", fault.Cause(err))
	}
	return errorIf(stored != f.sums[0], fault.New(fault.ErrChecksum, "the copy has other bytes than were sent, so the source is kept"))
}

// removeIfCopied removes the source if copied has all of its present version.
func (m *mover) removeIfCopied(f movedFile, copied schemes.Info) error {
	if m.source.isLocal() {
		m.unlinking.Lock()
		defer m.unlinking.Unlock()
	}
	source := m.source.transfer(f.url)
	info, err := source.StatKey(m.ctx)
	if err == nil {
		err = m.checkUnchanged(f, info, copied)
	}
	if err == nil {
		err = source.RemoveIfUnchanged(m.ctx, info)
	}
	return err
}

// checkUnchanged wants proof. Where the versions give none, it compares the bytes again.
func (m *mover) checkUnchanged(f movedFile, source, copied schemes.Info) error {
	if name := lostMetadata(source, copied); name != "" {
		return fault.New(fault.ErrBlocked, "it is kept, since the target does not hold its metadata %q", name)
	}
	again := &file{url: f.url, info: source, path: f.path, old: &copied}
	now := again.stampOf(source)
	// Removing one hard link gives the others a new version.
	mayBeRelinked := m.source.isLocal() && f.read.Size == now.Size && f.read.ModTime.Equal(now.ModTime)
	switch {
	case f.read.Proves(now) && (f.copy != nil && isVersioned(*f.copy) || f.sums != nil):
		return nil
	case version.Changed(infoOf(f.read), source) && !mayBeRelinked:
		return errSourceChanged
	}
	isEqual, err := m.sameContent(again)
	if err != nil {
		return err
	}
	return errorIf(!isEqual, errSourceChanged)
}

func isVersioned(s version.Stamp) bool { return s.Tag != "" || !s.ModTime.IsZero() }

// hasProperties reports that copied is served as source is, and has its stored time.
func hasProperties(source, copied schemes.Info) bool {
	for _, name := range []string{"Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language"} {
		if value := source.Header.Get(name); value != "" && value != copied.Header.Get(name) {
			return false
		}
	}
	return source.KeptTime.IsZero() || isSameSecond(source.KeptTime, copied.KeptTime)
}

// lostMetadata returns the name of some user metadata that the source has and its copy lacks, or "".
// The stored time does not count, since each store writes it in its own way.
func lostMetadata(source, copied schemes.Info) string {
	for _, name := range slices.Sorted(maps.Keys(source.Metadata)) {
		isTime := name == "mtime" && !source.KeptTime.IsZero()
		if value, found := copied.Metadata[name]; !isTime && (!found || value != source.Metadata[name]) {
			return name
		}
	}
	return ""
}

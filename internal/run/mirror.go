package run

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// mirror is the walk of one job's tree.
type mirror struct {
	batch     *batch
	selection *walk.Selection
	site      walk.Site
	plan      walk.Walk
	relister  *walk.Relister
	// job is as the caller gave it, and top is the local folder that is filled.
	job, top            *item
	found, warnedOfZone bool
	folders             filemode.Folders
	// listed and unlisted count the files that a checksum file has a line for, and the rest.
	listed, unlisted int
	firstUnlisted    *uri.URL

	// An index page does not say which links are folders. unsure counts those
	// that still could be, and late, which mu guards, collects those that prove to be.
	unsure sync.WaitGroup
	mu     sync.Mutex
	late   []walk.Entry
}

func (b *batch) expandTree(job *item) {
	selection, site := &job.scope.Selection, job.site()
	plan, err := selection.WalkOf(site, job.url)
	switch {
	case err != nil:
		b.fail(job, err)
		return
	case !plan.HasPattern && !selection.Recursive:
		b.submitOne(job)
		return
	}
	top := topOf(job, plan)
	if disk.IsWithin(top.path(), job.url) { // the copy would be copied
		b.fail(job, fault.Mark(fault.OtherFolder, fault.New(fault.ErrBlocked, "%s is inside the source", top.path())))
		return
	}
	m := &mirror{batch: b, selection: selection, site: site, plan: plan, relister: &walk.Relister{Remote: site}, job: job, top: top}
	m.noteTop()
	m.takeAll()
	m.conclude()
}

func topOf(job *item, plan walk.Walk) *item {
	top := *job
	top.url = plan.Start
	switch {
	case job.named:
	case plan.HasPattern && !job.scope.Names.KeepPath:
		top.name = "."
	default:
		top.name = job.scope.Names.Folder(plan.Start)
	}
	if job.trust.FromCaller { // so the folder may be a link
		top.dir, top.name = top.path(), "."
	}
	return &top
}

func (m *mirror) takeAll() {
	ctx, walker := m.batch.ctx, m.plan.Walker
	walks := []iter.Seq[walk.Entry]{m.plan.Entries(ctx, false)}
	for len(walks) > 0 {
		for _, entries := range walks {
			for entry := range entries {
				m.take(entry)
			}
		}
		m.unsure.Wait()
		walks = nil
		for _, entry := range m.late {
			walks = append(walks, walker.Below(ctx, entry))
		}
		m.late = nil
	}
}

// conclude reports a walk that found less than it was meant to.
func (m *mirror) conclude() {
	if m.batch.ctx.Err() != nil {
		return
	}
	switch {
	case !m.found && (m.plan.HasPattern || len(m.selection.Filter.Include) > 0):
		m.batch.fail(m.job, walk.ErrNoMatch)
		return
	case !m.found:
		m.provideFolders(nil)
		m.makeFolder(m.top)
	case m.selection.SumsName != "" && !m.plan.Walker.FoundSums:
		m.batch.fail(m.job, fault.New(fault.ErrChecksum, "nothing was verified: no folder has a file named %s", m.selection.SumsName))
	case m.unlisted > 0 && m.listed == 0:
		m.batch.fail(m.job, fault.New(fault.ErrChecksum, "nothing was verified: no %s has a line for any of the files", m.selection.SumsName))
	case m.unlisted > 0:
		m.job.scope.Download.Logger.WarnContext(m.batch.ctx, "some files are not verified, since no checksum file lists them",
			"files", m.unlisted, "url", m.firstUnlisted.Redacted())
	}
	for err := range m.plan.Missing() {
		m.batch.fail(m.job, err)
	}
}

// addChecksums gives an item all that the tree's checksum files say of it.
func (m *mirror) addChecksums(it *item, entry walk.Entry) error {
	if m.selection.SumsName == "" {
		return nil
	}
	sums, err := m.plan.Walker.Checksums(m.batch.ctx, entry)
	if err == nil && len(sums) == 0 {
		if entry.Name != m.selection.SumsName && entry.Mode.IsRegular() {
			m.unlisted, m.firstUnlisted = m.unlisted+1, cmp.Or(m.firstUnlisted, entry.URL)
		}
		return nil
	}
	m.listed++
	it.sums = sums
	return err
}

// mayBeTimely reports a file that may seem too old only because of the server's time zone.
func (m *mirror) mayBeTimely(entry walk.Entry) bool {
	if !entry.Zoneless || !m.selection.Period.MayHold(entry.ModTime) {
		return false
	}
	if !m.warnedOfZone {
		m.warnedOfZone = true
		m.job.scope.Download.Logger.WarnContext(m.batch.ctx, walk.UnknownZone, "url", m.job.url.Redacted())
	}
	return true
}

func (m *mirror) take(entry walk.Entry) {
	b := m.batch
	it := &item{
		index: m.job.index, scope: m.job.scope, url: entry.URL, home: m.job.home, trust: m.site.TrustIn(m.job.url), listed: &entry.Info,
		entry: m.relister.Listed(entry),
		dir:   m.top.dir, name: filepath.Join(m.top.name, m.job.scope.Names.Path(entry.Path)), named: true,
	}
	if entry.Err == nil && entry.Mode.IsDir() {
		m.folders.Note(entry.Path, filemode.OfFolder(entry.URL, entry.Mode))
		if m.keepsEmpty(entry) {
			m.provideFolders(entry.Path)
			m.makeFolder(it)
		}
		return
	}
	m.found = true
	if entry.Untimely && !m.mayBeTimely(entry) {
		return
	}
	err := entry.Err
	if err == nil {
		err = m.addChecksums(it, entry)
	}
	if err == nil && len(entry.Path) > 0 {
		m.provideFolders(entry.Path[:len(entry.Path)-1])
	}
	isFile := m.jobIsFile(entry)
	switch {
	case isFile && !m.selection.Period.IsZero():
		b.fail(m.job, walk.ErrAgeOfOne)
	case isFile:
		b.submit(m.job, b.saver.save)
	case err != nil:
		b.fail(it, err)
	case walk.MayBeFolder(entry.Info):
		m.takeUnsure(it, entry)
	case entry.Mode.IsRegular():
		b.submit(it, b.saver.save)
	default:
		b.submit(it, m.saveLink)
	}
}

// keepsEmpty reports that a folder is wanted for itself, since all of it is.
func (m *mirror) keepsEmpty(folder walk.Entry) bool {
	s := m.selection
	return s.Recursive && s.Filter.IsZero() && s.Period.IsZero() && (s.Depth == 0 || len(folder.Path) < s.Depth)
}

// jobIsFile reports that the entry is the job's own URL, and a plain file. A
// page does not count, since its links are more likely what was meant.
func (m *mirror) jobIsFile(entry walk.Entry) bool {
	if len(entry.Path) > 0 || m.plan.HasPattern || m.job.name == "." || !errors.Is(entry.Err, schemes.ErrNotDir) {
		return false
	}
	info, err := m.site.Stat(m.batch.ctx, m.job.url)
	isPage := info.Header != nil && strings.Contains(info.MediaType, "html")
	return err == nil && !isPage
}

func (m *mirror) makeFolder(it *item) {
	if it.scope.Download.DryRun {
		return
	}
	folder, release := m.batch.saver.folders.Get(it.dir)
	defer release()
	if err := folder.MkdirAll(it.name); err != nil {
		m.batch.fail(it, err)
	}
}

func (m *mirror) takeUnsure(it *item, entry walk.Entry) {
	m.unsure.Add(1)
	submitted := m.batch.submit(it, func(ctx context.Context, it *item) Outcome {
		defer m.unsure.Done()
		outcome := m.batch.saver.save(ctx, it)
		if !errors.Is(outcome.Err, schemes.ErrIsDir) {
			return outcome
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.late = append(m.late, entry)
		return Outcome{wasFolder: true}
	})
	if !submitted {
		m.unsure.Done()
	}
}

// saveLink saves the file that a link leads to, and passes over anything else.
func (m *mirror) saveLink(ctx context.Context, it *item) Outcome {
	if it.listed.Mode.Type() == fs.ModeSymlink {
		info, err := m.site.Stat(ctx, it.url)
		if err == nil && info.Mode.IsRegular() {
			it.listed = &info
			return m.batch.saver.save(ctx, it)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return it.failed(err)
		}
	}
	it.scope.Download.Logger.WarnContext(ctx, "skipped what is not a file, or a link to one", "url", it.url.Redacted())
	return it.skipped()
}

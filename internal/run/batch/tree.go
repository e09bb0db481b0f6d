package batch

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
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/run/naming"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// wasFolder is the status of a link on an index page that proved to be a folder, and is walked instead. It is never reported.
const wasFolder transfer.Status = "folder"

// tree expands one job that stands for a folder or a pattern.
type tree struct {
	batch     *batch
	selection walk.Selection
	walk      walk.Walk
	relister  *walk.Relister
	names     naming.Rules
	// job is as the caller gave it, and top is the local folder that is filled.
	job, top *item
	folders  filemode.Folders

	foundFile, warnedOfZone bool
	// listed and unlisted count the files that a checksum file has a line for, and the rest.
	listed, unlisted int
	firstUnlisted    *uri.URL

	// An index page does not say which links are folders. unsure counts those
	// that still could be, and lateFolders, which mu guards, collects those that prove to be.
	unsure      sync.WaitGroup
	mu          sync.Mutex
	lateFolders []walk.Entry
}

func (b *batch) expandTree(job *item) {
	t := &tree{batch: b, selection: job.Selection(), relister: &walk.Relister{Remote: job.Handle}, names: run.LocalNames(job.Handle), job: job}
	var err error
	if t.walk, err = t.selection.WalkOf(job.Handle, job.url); err != nil {
		b.fail(job, err)
		return
	}
	if !t.walk.HasPattern && !t.selection.Recursive {
		b.submitOne(job)
		return
	}
	if t.top = t.topFolder(); disk.IsWithin(t.top.path(), job.url) { // the copy would be copied
		b.fail(job, fault.Mark(fault.OtherFolder, fault.New(fault.ErrBlocked, "%s is inside the source", t.top.path())))
		return
	}
	t.folders.Make = t.makeFolder
	if start := t.walk.Start; filemode.AreExact(start) && !t.walk.HasPattern { // no listing shows the mode of the top folder
		info, _ := job.Stat(b.ctx, start) // a server that describes no folder has no mode to keep
		t.folders.Note(nil, filemode.OfFolder(start, info.Mode))
	}
	t.takeAll()
	if b.ctx.Err() == nil {
		t.reportShortfalls()
	}
}

// topFolder returns the item that names the local folder to fill.
func (t *tree) topFolder() *item {
	top := *t.job
	top.url = t.walk.Start
	switch {
	case top.named:
	case t.walk.HasPattern && !t.names.KeepPath:
		top.name = "."
	default:
		top.name = t.names.Folder(t.walk.Start)
	}
	if top.trust.FromCaller { // so the folder may be a symlink
		top.dir, top.name = top.path(), "."
	}
	return &top
}

func (t *tree) takeAll() {
	ctx := t.batch.ctx
	walks := []iter.Seq[walk.Entry]{t.walk.Entries(ctx, false)}
	for len(walks) > 0 {
		for _, entries := range walks {
			for entry := range entries {
				t.take(entry)
			}
		}
		t.unsure.Wait()
		walks = nil
		for _, entry := range t.lateFolders {
			walks = append(walks, t.walk.Walker.Below(ctx, entry))
		}
		t.lateFolders = nil
	}
}

// reportShortfalls reports a walk that found less than it was meant to.
func (t *tree) reportShortfalls() {
	b, sumsName := t.batch, t.selection.SumsName
	switch seeksMatch := t.walk.HasPattern || len(t.selection.Filter.Include) > 0; {
	case !t.foundFile && seeksMatch:
		b.fail(t.job, walk.ErrNoMatch)
		return
	case !t.foundFile:
		t.makeEmptyFolder(t.top, nil)
	case sumsName != "" && !t.walk.Walker.FoundSums:
		b.fail(t.job, fault.New(fault.ErrChecksum, "nothing was verified: no folder has a file named %s", sumsName))
	case t.unlisted > 0 && t.listed == 0:
		b.fail(t.job, fault.New(fault.ErrChecksum, "nothing was verified: no %s has a line for any of the files", sumsName))
	case t.unlisted > 0:
		t.job.Logger.WarnContext(b.ctx, "some files are not verified, since no checksum file lists them", "files", t.unlisted, "url", t.firstUnlisted.Redacted())
	}
	for err := range t.walk.Missing() {
		b.fail(t.job, err)
	}
}

// take submits one entry of the walk.
func (t *tree) take(entry walk.Entry) {
	b := t.batch
	it := t.job.child(entry.URL, t.top.dir, t.localName(entry.Path))
	it.listed, it.entry = &entry.Info, t.relister.Listed(entry)
	if entry.Err == nil && entry.Mode.IsDir() {
		t.folders.Note(entry.Path, filemode.OfFolder(entry.URL, entry.Mode))
		if isWanted := t.selection.Recursive && run.CopiesEmptyFolders(&t.selection); isWanted && run.EntersFolder(&t.selection, entry.Path) {
			t.makeEmptyFolder(it, entry.Path)
		}
		return
	}
	t.foundFile = true
	if entry.OutsidePeriod && !t.mayBeInPeriod(entry) {
		return
	}
	err := entry.Err
	if err == nil {
		err = t.addChecksums(it, entry)
	}
	if hasFolder := err == nil && len(entry.Path) > 0; hasFolder && b.writes {
		_ = t.folders.Provide(entry.Path[:len(entry.Path)-1]) // saving the file gets the same error
	}
	switch isFile := t.jobIsFile(entry); {
	case isFile && !t.selection.Period.IsZero():
		b.fail(t.job, walk.ErrAgeOfOne)
	case isFile:
		b.submit(t.job, b.execute)
	case entry.Err != nil: // it may be a folder
		b.fail(it, err)
	case err != nil:
		b.failFile(it, err)
	case walk.MayBeFolder(entry.Info):
		t.takeUnsure(it, entry)
	case entry.Mode.IsRegular():
		b.submit(it, b.execute)
	default:
		b.submit(it, t.executeSymlink)
	}
}

// localName returns the name, below the top item's dir, for what the source has at path.
func (t *tree) localName(path []string) string { return filepath.Join(t.top.name, t.names.Path(path)) }

// addChecksums gives an item all that the tree's checksum files say of it.
func (t *tree) addChecksums(it *item, entry walk.Entry) (err error) {
	if t.selection.SumsName == "" {
		return nil
	}
	it.sums, err = t.walk.Walker.Checksums(t.batch.ctx, entry)
	switch {
	case err != nil, len(it.sums) > 0:
		t.listed++
	case entry.Name != t.selection.SumsName && entry.Mode.IsRegular():
		t.unlisted, t.firstUnlisted = t.unlisted+1, cmp.Or(t.firstUnlisted, entry.URL)
	}
	return err
}

// mayBeInPeriod reports a file that may seem too old only because of the server's time zone.
func (t *tree) mayBeInPeriod(entry walk.Entry) bool {
	if !entry.Zoneless || !t.selection.Period.MayHold(entry.ModTime) {
		return false
	}
	if !t.warnedOfZone {
		t.warnedOfZone = true
		t.job.Warn(t.batch.ctx, walk.UnknownZone, t.job.url)
	}
	return true
}

// jobIsFile reports that the entry is the job's own URL, and a plain file. A
// page does not count, since its links are more likely what was meant.
func (t *tree) jobIsFile(entry walk.Entry) bool {
	isJobItself := len(entry.Path) == 0 && !t.walk.HasPattern
	mustBeFolder := t.job.name == "."
	if isNoFolder := isJobItself && errors.Is(entry.Err, schemes.ErrNotDir); !isNoFolder || mustBeFolder {
		return false
	}
	info, err := t.job.Stat(t.batch.ctx, t.job.url)
	isPage := info.Header != nil && strings.Contains(info.MediaType, "html")
	return err == nil && !isPage
}

func (t *tree) makeFolder(path []string, mode fs.FileMode) error {
	return t.batch.disk.Folder(t.job.Handle, t.top.dir, nil).MakeFolder(t.batch.ctx, []string{t.localName(path)}, mode)
}

// makeEmptyFolder makes the folder at path, whether or not a file will be saved there. it names the folder in a failure.
func (t *tree) makeEmptyFolder(it *item, path []string) {
	if !t.batch.writes {
		return
	}
	_ = t.folders.Provide(path) // the next call gets the same error
	if err := t.makeFolder(path, filemode.Folder); err != nil {
		t.batch.fail(it, err)
	}
}

// takeUnsure submits a link on an index page as a file, and walks it later if it proves to be a folder.
func (t *tree) takeUnsure(it *item, entry walk.Entry) {
	t.unsure.Add(1)
	submitted := t.batch.submit(it, func(ctx context.Context, it *item) transfer.Result {
		defer t.unsure.Done()
		result := t.batch.execute(ctx, it)
		if !errors.Is(result.Err, schemes.ErrIsDir) {
			return result
		}
		it.counted.Remove()
		t.mu.Lock()
		defer t.mu.Unlock()
		t.lateFolders = append(t.lateFolders, entry)
		return transfer.Result{Status: wasFolder}
	})
	if !submitted {
		t.unsure.Done()
	}
}

// executeSymlink applies the action to the file that a symlink leads to, and skips anything else.
func (t *tree) executeSymlink(ctx context.Context, it *item) transfer.Result {
	file, err := transfer.ResolveSymlink(ctx, it.Handle, it.url, it.listed.Mode)
	switch {
	case err != nil:
		return it.failed(err)
	case file == nil:
		return it.skipped()
	}
	it.listed = file
	return t.batch.execute(ctx, it)
}

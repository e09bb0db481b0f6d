package download

import (
	"context"
	"io"
	"io/fs"

	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/disk/inherit"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/disk/provenance"
)

// draft holds a download until it gets its name: a [partfile.Draft] or a [partfile.Small].
type draft interface {
	io.ReaderAt
	Fill(offset int64, content io.WriterTo) (int64, error)
	Checkpoint(partfile.Record) error
	Record() (partfile.Record, bool)
	Path() string
	Retarget(target string)
	Commit(origin provenance.Origin, finish partfile.Finish) error
	Discard()
	Close()
}

// findDraft takes the part that an earlier run left, or waits for the run that is writing it.
func (d *download) findDraft(ctx context.Context) error {
	if d.settings.DryRun {
		return nil
	}
	part, err := partfile.Find(ctx, d.target.folder, d.target.file, d.settings.Patience, func() {
		d.source.closeOpened()
		_, _ = d.target.watch() // so that an edit during the wait is seen; the next look meets any error
		d.settings.Logger.WarnContext(ctx, "waiting for another process that is saving this file", "path", d.target.path())
	})
	switch {
	case part != nil:
		d.draft = part
	case err == nil && d.target.name != d.target.wanted:
		d.borrowDraft()
	}
	return err
}

// borrowDraft lets a numbered name continue this source's part for the wanted one.
func (d *download) borrowDraft() {
	part := partfile.Borrow(d.target.folder, d.target.wanted, d.target.file)
	if part == nil {
		return
	}
	d.draft = part
	if d.source.earlierRun(part) == nil {
		d.closeDraft()
	}
}

// prepareDraft makes the draft hold those ranges and nothing else that could be trusted.
func (d *download) prepareDraft(length int64, have []partfile.Range) error {
	isSmall := length >= 0 && length <= partfile.MaxSmall
	if isSmall && d.draft == nil && d.old == nil {
		d.draft = partfile.NewSmall(d.target.folder, d.target.file, length, d.draftMode())
		return nil
	}
	part, err := d.preparePart(length, have)
	if err != nil || length < partfile.MinFlushed {
		return err
	}
	// The kernel copies a local file better, and may even share its blocks.
	if d.job.Source.URL.Scheme() != "file" {
		part.BypassCache(length)
	}
	if have == nil {
		err = part.Reserve(length)
	}
	if err != nil {
		d.discardDraft()
	}
	return err
}

func (d *download) preparePart(length int64, have []partfile.Range) (part *partfile.Draft, err error) {
	part, found := d.draft.(*partfile.Draft)
	if !found {
		part, err = partfile.Create(d.target.folder, d.target.file, d.draftMode())
		if err == nil {
			d.draft = part
		}
		return part, err
	}
	part.Narrow(d.draftMode())
	switch {
	case have == nil:
		err = part.Reset()
	case length < 0: // the new end may come sooner than the old one
		err = part.Truncate(have[len(have)-1].End)
	}
	return part, err
}

// draftMode hides the bytes of a file that may prove to be a private one.
func (d *download) draftMode() fs.FileMode {
	if d.settings.Mode != 0 {
		return filemode.Private
	}
	return inherit.CreationMode(d.old.fileInfo(), d.sourceMode())
}

// sourceMode returns the mode for a new file, before the umask.
func (d *download) sourceMode() fs.FileMode {
	u, opened := d.job.Source.URL, d.outcome.Info
	return filemode.OfCopy(u, opened.Mode, d.job.Listed)
}

// discardDraftIfSaved is for a file that this job may not replace. If that has the draft's
// bytes, as when another process was first with the same download, no run will need the draft.
func (d *download) discardDraftIfSaved(ctx context.Context) {
	if d.draft == nil || d.old == nil {
		return
	}
	size := d.old.info.Size()
	if record, ok := d.draft.Record(); !ok || record.Version.Size != size {
		return
	}
	local, err := d.target.folder.Open(d.target.file)
	if err != nil {
		return
	}
	defer local.Close()
	if equal, _ := d.draftEquals(ctx, local, size); equal {
		d.discardDraft()
	}
}

func (d *download) closeDraft() {
	if d.draft != nil {
		d.draft.Close()
		d.draft = nil
	}
}

func (d *download) discardDraft() {
	if d.draft != nil {
		d.draft.Discard()
		d.draft = nil
	}
}

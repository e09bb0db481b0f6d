package download

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/disk/provenance"
)

// commit gives the verified draft its name, unless the file there has the same bytes.
func (d *download) commit(ctx context.Context, stamp version.Stamp, size int64, resumed bool) error {
	d.outcome.Size, d.outcome.Version = size, stamp
	if d.old != nil && d.old.likeness == doubtful {
		if kept, err := d.keepIfSame(ctx, stamp, size); kept || err != nil {
			return err
		}
	}
	if d.old.isProtected() {
		return errDiffers
	}
	modTime := firstKnown(firstKnown(stamp.ModTime, d.job.RoughTime), time.Now().UTC())
	origin := provenance.Origin{Source: d.source.key, Version: stamp, Size: size, ModTime: modTime}
	old := d.old.fileInfo()
	if d.settings.IfExists == Overwrite { // whatever is there by now
		old, _ = d.target.lstat()
	}
	err := d.publish(origin, partfile.Finish{Old: old, Mode: d.settings.Mode, SourceMode: d.sourceMode(), Sync: d.settings.Sync})
	if errors.Is(err, partfile.ErrTargetChanged) {
		d.target.written = true
	}
	if err != nil {
		return err
	}
	d.outcome.Status = Saved
	if resumed {
		d.outcome.Status = Resumed
	}
	return nil
}

// publish gives the draft its name or, under [Rename], the next free one if that has just been taken.
func (d *download) publish(origin provenance.Origin, finish partfile.Finish) error {
	err := d.draft.Commit(origin, finish)
	for races := 0; d.settings.IfExists == Rename && errors.Is(err, partfile.ErrTargetChanged) && races < maxRaces; races++ {
		if err := d.target.takeFreeName(d.job.Numbers); err != nil {
			return err
		}
		d.draft.Retarget(d.target.file)
		err = d.draft.Commit(origin, finish)
	}
	return err
}

func firstKnown(t, otherwise time.Time) time.Time {
	if t.IsZero() {
		return otherwise
	}
	return t
}

// keepIfSame settles a doubt about the existing file, now that the source is at hand.
func (d *download) keepIfSame(ctx context.Context, stamp version.Stamp, size int64) (kept bool, err error) {
	local, err := d.target.folder.Open(d.target.file)
	if err != nil {
		return false, err
	}
	defer local.Close()
	equal, err := d.draftEquals(ctx, local, size)
	if !equal {
		return false, err
	}
	if d.old.ours {
		renewed := d.old.noted
		renewed.Source, renewed.Version = d.source.key, stamp
		provenance.Write(local, renewed)
	} else if d.job.Listed != nil { // so that the next run need not compare it again
		provenance.Write(local, provenance.Origin{Source: d.source.key, Version: stamp, Size: size, ModTime: d.old.info.ModTime()})
	}
	d.discardDraft()
	d.outcome.Status = Unchanged
	return true, d.setKeptMode()
}

func (d *download) draftEquals(ctx context.Context, local io.Reader, size int64) (bool, error) {
	return sameBytes(ctx, local, bufio.NewReaderSize(io.NewSectionReader(d.draft, 0, size), hashBlock))
}

// setKeptMode gives a file that is up to date the mode that a new one would get.
func (d *download) setKeptMode() error {
	mode := d.settings.Mode
	if mode == 0 || d.settings.DryRun || filekind.Mode(d.old.info) == mode {
		return nil
	}
	return d.target.folder.Fail("set the mode of", d.target.file, d.target.folder.Root().Chmod(d.target.file, mode))
}

package download

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/schemes"
)

// IfExists says what to do about an existing target. The values are the public ones.
type IfExists int

// The choices.
const (
	Update IfExists = iota
	Skip
	Overwrite
	Rename
	Fail
)

// likeness is how an existing file compares with the source's present version.
type likeness int

const (
	different likeness = iota
	// doubtful means that they look alike, but only their bytes can tell.
	doubtful
	same
)

// existing is what is known of the file that has the target's name.
type existing struct {
	info     fs.FileInfo
	likeness likeness
	// noted is its origin, and ours says that it is an untouched download of this source.
	noted provenance.Origin
	ours  bool
}

// judgeExisting returns the download's status if the existing file is to stay,
// and no status if the source is to be fetched.
func (d *download) judgeExisting(ctx context.Context) (Status, error) {
	path, old := d.Folder.Join(d.file), d.old.info
	switch {
	case d.IfExists == Rename:
		return "", partfile.ErrRaced
	case d.isOwnSource():
		return "", fault.New(fault.ErrBlocked, "%s is the source itself; choose another target with -o or -d", path)
	case d.Listed != nil && d.Folder.IsSpelledOtherwise(d.file, old):
		return "", fault.New(fs.ErrExist, "%s exists in another letter case, and this disk takes the two names for one", path)
	case d.IfExists == Skip:
		return Skipped, d.verifySkipped(ctx)
	case old.IsDir():
		return "", fault.New(fs.ErrExist, "%s is a folder; choose another name with -o, or save into it with -d", path)
	case d.IfExists == Fail:
		return "", fault.New(fs.ErrExist, "%s exists, and --if-exists is fail", path)
	case d.throughLink && !old.Mode().IsRegular():
		return "", fault.New(fault.ErrBlocked, "%s is not a regular file", path)
	case d.IfExists == Overwrite:
		return "", nil
	}
	if old.Mode().IsRegular() {
		err := d.compare(ctx)
		if err != nil {
			return "", err
		}
	}
	switch d.old.likeness {
	case same:
		return Unchanged, nil
	case doubtful:
		return "", nil
	}
	return "", d.checkMayReplace()
}

// mayReplace reports whether the existing file may go, if it differs.
func (d *download) mayReplace() bool {
	asked := d.Named || d.Expected.MayReplace()
	// The caller could not have meant what was written only after the call began.
	return d.IfExists == Overwrite || d.old.ours || asked && !d.targetChanged
}

func (d *download) checkMayReplace() error {
	path := d.Folder.Join(d.file)
	switch {
	case d.mayReplace():
		return nil
	case d.targetChanged:
		return fault.New(fs.ErrExist, "%s was written to during the download, so it is left as it is", path)
	}
	return fault.New(fs.ErrExist, "%s exists and is not this URL's file; choose with --if-exists overwrite, rename or skip", path)
}

// verifySkipped holds a file that stays to its checksum all the same.
func (d *download) verifySkipped(ctx context.Context) error {
	if d.Expected.IsZero() {
		return nil
	}
	path := d.Folder.Join(d.file)
	if !d.old.info.Mode().IsRegular() {
		return fault.New(checksum.ErrMismatch, "%s is kept, but is no file that a checksum could match", path)
	}
	kept, err := d.Folder.Open(d.file)
	if err != nil {
		return err
	}
	defer kept.Close()
	err = newHasher(d.Expected, kept).verify(ctx, d.old.info.Size())
	if errors.Is(err, checksum.ErrMismatch) {
		return fmt.Errorf("%s is kept, but has a %w", path, err)
	}
	return err
}

// compare fills in what d.old knows of a regular file.
func (d *download) compare(ctx context.Context) error {
	local, err := d.Folder.Open(d.file)
	if err != nil {
		return err
	}
	defer local.Close()
	noted, known := provenance.Read(local)
	d.old.noted = noted
	d.old.ours = known && noted.Source == d.key && noted.Untouched(d.old.info)
	switch {
	case !d.Expected.IsZero():
		return d.compareByChecksum(ctx, local)
	case known && !d.old.ours:
		return nil
	}
	if d.old.ours && d.Guard != nil {
		d.Guard.WasData = d.old.info.Size() > 0 && !htmlpage.StartsWithTag(local)
	}
	return d.compareByVersion(ctx)
}

func (d *download) compareByChecksum(ctx context.Context, local *os.File) error {
	err := newHasher(d.Expected, local).verify(ctx, d.old.info.Size())
	if err == nil {
		d.old.likeness = same
	}
	if errors.Is(err, checksum.ErrMismatch) {
		return nil
	}
	return err
}

func (d *download) compareByVersion(ctx context.Context) error {
	// A listing has no tag, so it cannot speak for a version that has one.
	listed := d.Listed != nil && !d.Listed.Approximate && (d.old.noted.Version.Tag == "" || d.Listed.Version != "")
	if listed && d.likenessTo(*d.Listed) == same {
		d.old.likeness = same
		return nil
	}
	info, err := d.describe(ctx)
	if err != nil {
		return err
	}
	d.old.likeness = d.likenessTo(info)
	return d.checkIsFile(info)
}

// describe learns the source's version. Where asking could spend a link that is
// needed next, or has failed, the download itself is begun to find out.
func (d *download) describe(ctx context.Context) (info schemes.Info, err error) {
	if d.opened != nil {
		return d.opened.Info, nil
	}
	if d.DryRun || !d.mayReplace() {
		return d.Source.Stat(ctx)
	}
	_, begun := d.earlierRun()
	usedBefore := d.old.ours || d.Listed != nil || begun != nil
	if usedBefore || !d.Source.ProbeMaySpend() {
		info, err = d.Source.Probe(ctx)
		if err == nil {
			return info, nil
		}
	}
	return d.openFromStart(ctx)
}

func (d *download) likenessTo(info schemes.Info) likeness {
	now, old := d.Source.StampOf(info), d.old
	var alike, proven bool
	if old.ours {
		alike, proven = old.noted.Resembles(now), old.noted.Vouches(now)
	} else {
		alike = !d.partial() && info.Size == old.info.Size() && provenance.SameTime(old.info.ModTime(), info.ModTime)
		proven = now.Settled && now.Place == ""
	}
	switch {
	case !alike:
		return different
	case proven:
		return same
	}
	return doubtful
}

// followLink makes the file that the target leads to the one to replace.
func (d *download) followLink() error {
	path, within, err := d.Folder.Resolve(d.file)
	switch {
	case err != nil:
		return err
	case within == "" && !d.CallerChose:
		return fault.New(fault.ErrBlocked, "%s leads outside %s by a link", d.Folder.Join(d.file), d.Folder.Join("."))
	case within == "":
		d.elsewhere = &disk.Folder{Path: filepath.Dir(path)}
		d.Folder, within = d.elsewhere, filepath.Base(path)
	}
	d.file, d.throughLink = within, true
	return nil
}

func (d *download) isOwnSource() bool {
	if d.Source.URL.Scheme() != "file" {
		return false
	}
	path, _ := disk.Path(d.Source.URL)
	source, sourceErr := os.Stat(path)
	target, targetErr := os.Stat(d.Folder.Join(d.file))
	return sourceErr == nil && targetErr == nil && os.SameFile(source, target)
}

package download

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file gathers the facts on which decide.go decides.

// existing is the file that has the target's name.
type existing struct {
	info     fs.FileInfo
	likeness likeness
	// noted is its origin, and ours says that it is an untouched download of this source.
	noted provenance.Origin
	ours  bool
	// downloaded says that it is an untouched download of any source, and so no edit.
	downloaded bool
	// hasOrigin says that it began as a download, whatever happened to it since.
	hasOrigin bool
	// truncated says that it looks like a download of this source which a power cut has left short.
	truncated bool
	// outdated says that its time lets it be replaced, and newer that its time keeps a mirror from that.
	outdated, newer bool
	// protected says that the source is fetched only to be compared with it.
	protected bool
}

// fileInfo is nil if e is.
func (e *existing) fileInfo() fs.FileInfo {
	if e == nil {
		return nil
	}
	return e.info
}

// lookAtTarget returns fetch, skip or keep.
func (d *download) lookAtTarget(ctx context.Context) (action, error) {
	info, err := d.target.watch()
	d.old = nil
	if d.job.Guard != nil {
		d.job.Guard.Replaced = nil
	}
	next := fetch
	if info != nil {
		d.old = &existing{info: info}
		next, err = d.judge(ctx)
	}
	switch {
	case errors.Is(err, partfile.ErrRaced):
	case info != nil && (err != nil || next != fetch):
		d.outcome.Size = info.Size()
	case err == nil && d.target.throughLink:
		err = d.job.Claim(d.target.path())
	}
	return next, err
}

func (d *download) judge(ctx context.Context) (action, error) {
	t, mode := d.target, filekind.Mode(d.old.info)
	if mode.Type() == fs.ModeSymlink && !t.throughLink && d.usesContent() {
		return refuse, cmp.Or(t.followLink(d.job.CallerChose), partfile.ErrRaced)
	}
	if mode.IsRegular() && d.settings.IfExists != Rename {
		d.readOrigin()
		d.guardAgainstPage()
	}
	if partfile.IsUntouched(d.job.Replaces, d.old.info) || d.old.truncated && d.isStartOfSource(ctx) {
		return fetch, nil
	}
	next, err := decideByName(d.settings.IfExists, obstacle{
		path: t.path(), mode: mode, throughLink: t.throughLink,
		isSource:      disk.IsSameFile(d.job.Source.URL, t.path()),
		otherSpelling: d.job.Listed != nil && t.folder.IsSpelledOtherwise(t.file, d.old.info),
	})
	switch {
	case err != nil, next == fetch:
		return next, err
	case next == lookAgain:
		return refuse, partfile.ErrRaced
	case next == skip:
		return skip, d.verifySkipped(ctx)
	}
	if mode.IsRegular() {
		if err := d.compare(ctx); err != nil {
			return refuse, err
		}
	}
	if d.job.Mirrored && d.old.likeness != same && !d.old.ours && !d.old.isEdited() {
		if err := d.compareAges(ctx); err != nil {
			return refuse, err
		}
	}
	next, err = decideByContent(t.path(), d.old.likeness, d.permission(), d.settings.DryRun)
	d.old.protected = next == fetch && !d.permission().granted()
	return next, err
}

// isProtected is false if e is nil.
func (e *existing) isProtected() bool { return e != nil && e.protected }

// usesContent reports that an existing file would be read or replaced.
func (d *download) usesContent() bool {
	choice := d.settings.IfExists
	return choice == Update || choice == Overwrite || choice == Skip && !d.job.Expected.IsZero()
}

func (d *download) permission() permission {
	old := d.old
	return permission{
		ours: old.ours, asked: d.job.Named || d.job.Expected.MayReplace() || old.outdated,
		writtenSince: d.target.written && !old.downloaded, edited: old.isEdited(), newer: old.newer,
	}
}

func (e *existing) isEdited() bool { return e.hasOrigin && !e.downloaded }

// readOrigin notes what the existing file's origin attribute says. A file that cannot be opened has none.
func (d *download) readOrigin() {
	old := d.old
	local, err := d.target.folder.Open(d.target.file)
	if err != nil {
		return
	}
	defer local.Close()
	old.noted, old.hasOrigin = provenance.Read(local)
	isOfSource := d.source.hasKey(old.noted.Source) || d.source.hasKin(old.noted.Source)
	old.downloaded = old.hasOrigin && old.noted.Untouched(old.info)
	old.ours = old.downloaded && isOfSource
	old.truncated = old.hasOrigin && isOfSource && old.noted.IsTruncated(old.info)
}

// guardAgainstPage has a page refused that would replace the existing file, if that holds data.
// Its content decides, since a disk may have no attributes to say where the file came from.
func (d *download) guardAgainstPage() {
	guard := d.job.Guard
	mayReplace := d.permission().granted() || d.settings.IfExists == Overwrite || d.job.Replaces != nil || d.job.Mirrored
	if guard == nil || !mayReplace {
		return
	}
	folder, name := d.target.folder, d.target.file
	guard.Replaced = func() (io.ReadCloser, error) { return folder.Open(name) }
	if listed := d.job.Listed; listed != nil && !listed.Approximate {
		guard.ListedSize = listed.Size
	}
}

// isStartOfSource tells a truncated file from one that a program has made smaller and given its old time.
func (d *download) isStartOfSource(ctx context.Context) bool {
	size := d.old.info.Size()
	if size == 0 {
		return true
	}
	local, err := d.target.folder.Open(d.target.file)
	if err != nil {
		return false
	}
	defer local.Close()
	start, err := d.job.Source.Fork().Open(ctx, stream.Span{Offset: d.settings.Offset, End: d.settings.Offset + size})
	if err != nil {
		return false
	}
	defer start.Close()
	isEqual, _ := sameBytes(ctx, local, start)
	return isEqual
}

// compareAges finds out whether a mirror may replace a file that it did not save itself. That must
// look like another program's older copy. An editor that saves by renaming leaves no origin either.
func (d *download) compareAges(ctx context.Context) (err error) {
	source, local := *d.job.Listed, d.old.info.ModTime()
	if source.Approximate || source.ModTime.IsZero() {
		if source, err = d.describeSource(ctx); err != nil {
			return err
		}
	}
	if source.ModTime.IsZero() {
		return nil
	}
	d.old.newer = local.After(source.ModTime)
	if isFromClock := local.Nanosecond() != 0; isFromClock && d.job.Listed.Zoneless { // a time from the server is in its zone too
		local = local.Add(version.MaxZone)
	}
	d.old.outdated = d.old.outdated || !local.After(source.ModTime) && !disk.IsDatedByWrite(d.old.info)
	return nil
}

// verifySkipped holds a file that stays to its size and checksums all the same.
func (d *download) verifySkipped(ctx context.Context) error {
	if err := d.job.checkSize(d.old.info.Size()); err != nil {
		return fmt.Errorf("%s is kept, but %w", d.target.path(), err)
	}
	if d.job.Expected.IsZero() {
		return nil
	}
	if !filekind.IsFile(d.old.info) {
		return fault.New(checksum.ErrMismatch, "%s is kept, but is no file that a checksum could match", d.target.path())
	}
	kept, err := d.target.folder.Open(d.target.file)
	if err != nil {
		return err
	}
	defer kept.Close()
	err = d.hashAll(ctx, newHasher(d.job.Expected, nil, kept), d.old.info.Size())
	if errors.Is(err, checksum.ErrMismatch) {
		return fmt.Errorf("%s is kept, but has a %w", d.target.path(), err)
	}
	return err
}

// compare fills in what d.old knows of a regular file.
func (d *download) compare(ctx context.Context) error {
	local, err := d.target.folder.Open(d.target.file)
	if err != nil {
		return err
	}
	defer local.Close()
	switch {
	case d.job.checkSize(d.old.info.Size()) != nil:
		return nil
	case !d.job.Expected.IsZero():
		d.old.likeness, err = d.likenessByHash(ctx, newHasher(d.job.Expected, nil, local))
		return err
	case d.old.ours && d.job.Source.IsBlockedOffline():
		d.settings.Logger.WarnContext(ctx, "offline and without a checksum, it is not known to be up to date", "path", d.target.path())
		d.old.likeness = same
		return nil
	case d.old.hasOrigin && !d.old.ours && d.permission().granted():
		return nil
	}
	d.old.likeness, err = d.likenessByVersion(ctx, local)
	return err
}

func (d *download) likenessByHash(ctx context.Context, local *hasher) (likeness, error) {
	err := d.hashAll(ctx, local, d.old.info.Size())
	switch {
	case err == nil:
		return same, nil
	case errors.Is(err, checksum.ErrMismatch):
		return different, nil
	}
	return different, err
}

func (d *download) likenessByVersion(ctx context.Context, local *os.File) (likeness, error) {
	if d.listingCanTell() && d.likenessTo(*d.job.Listed) == same {
		return d.likenessByDigest(ctx, local, *d.job.Listed)
	}
	info, err := d.describeSource(ctx)
	if err == nil {
		err = d.source.checkIsFile(info)
	}
	if err != nil {
		return different, err
	}
	// On a disk with no attributes, this is all that a power cut leaves of a new file.
	isEmptied := !d.old.hasOrigin && d.old.info.Size() == 0 && provenance.SameTime(d.old.info.ModTime(), info.ModTime)
	d.old.outdated = isEmptied
	if l := d.likenessTo(info); l != same {
		return l, nil
	}
	if !d.job.Source.MatchesListing(info) { // the answer may be a cache's
		return doubtful, nil
	}
	return d.likenessByDigest(ctx, local, info)
}

// likenessByDigest checks a file that passes for the source. It is read only if
// that rests on less than a strong tag, such as a size and a time.
func (d *download) likenessByDigest(ctx context.Context, local *os.File, info schemes.Info) (likeness, error) {
	now := d.job.Source.StampOf(info)
	tagged := d.old.ours && d.old.noted.Version.Strong && now.Strong
	if now.Digest == "" || tagged || d.settings.partial() {
		return same, nil
	}
	return d.likenessByHash(ctx, newHasher(checksum.Expected{}, now.Digest.NewVerifier(d.old.info.Size()), local))
}

// listingCanTell is false for a version that has a tag, unless the listing has one too.
func (d *download) listingCanTell() bool {
	listed := d.job.Listed
	return listed != nil && !listed.Approximate && (d.old.noted.Version.Tag == "" || listed.Version != "")
}

// describeSource learns the source's version. Where asking could spend a link
// that is needed next, or has failed, the download itself is begun to find out.
func (d *download) describeSource(ctx context.Context) (schemes.Info, error) {
	if d.source.opened != nil {
		return d.source.opened.Info, nil
	}
	if d.settings.DryRun {
		return d.job.Source.Stat(ctx)
	}
	usedBefore := d.old.ours || d.job.Listed != nil || d.source.earlierRun(d.draft) != nil
	if usedBefore || !d.permission().granted() || !d.job.Source.Traits().OneTimeLinks {
		info, err := d.job.Source.Probe(ctx)
		if err == nil || d.job.Conditional && errors.Is(err, fault.ErrNotModified) {
			return info, err
		}
	}
	return d.source.begin(ctx)
}

func (d *download) likenessTo(info schemes.Info) likeness {
	now, old := d.job.Source.StampOf(info), d.old
	var alike, proven bool
	switch {
	case old.ours:
		alike = old.noted.Resembles(now)
		proven = old.noted.ProvesSame(now)
	case !old.hasOrigin && now.ModTime.IsZero() && now.Digest != "":
		alike = !d.settings.partial() && info.Size == old.info.Size()
		proven = true // once likenessByDigest has read the file
	case !old.hasOrigin:
		alike = !d.settings.partial() && info.Size == old.info.Size() && provenance.SameTime(old.info.ModTime(), info.ModTime)
		proven = now.Settled && now.Location == ""
	}
	// Some servers describe every file as empty until they are asked for its bytes.
	sizeAllows := d.settings.partial() || info.Size <= 0 || info.Size == old.info.Size()
	switch {
	case alike && proven:
		return same
	case alike, sizeAllows && !d.permission().granted():
		return doubtful
	}
	return different
}

// OriginSays reports what the origin attribute of a local file says of it and that version of the source at u.
// A file with no attribute is neither vouched for nor refuted.
func OriginSays(local *os.File, u *uri.URL, now version.Stamp) (vouches, refutes bool) {
	noted, hasOrigin := provenance.Read(local)
	stat, err := local.Stat()
	if err != nil || !hasOrigin {
		return false, false
	}
	isOfSource := noted.Source == keyOf(version.Unsigned(u), &Settings{})
	vouches = isOfSource && noted.Untouched(stat) && noted.ProvesSame(now)
	return vouches, !vouches
}

package transfer

import (
	"context"
	"errors"
	"os"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

// comparer gathers the facts for [Compare] about an existing local file and a download's source, the cheapest first.
type comparer struct {
	*existingFile
	file *remote.File
	// draft is an earlier run's, or nil.
	draft download.Draft
}

// compare answers without downloading the source.
func (c *comparer) compare(ctx context.Context) (Comparison, error) {
	if !filekind.IsFile(c.info) {
		return Different, nil
	}
	local, err := c.open()
	if err != nil {
		return Unknown, err
	}
	defer local.Close()
	isOfOtherSource := c.hasOrigin && !c.isOurs
	switch {
	case c.file.CheckSize(c.info.Size()) != nil:
		return Different, nil
	case !c.file.Expected.IsZero():
		return c.byHash(ctx, local, "")
	case c.isOurs && c.source.Stream.IsBlockedOffline():
		c.file.Logger.WarnContext(ctx, "offline and without a checksum, it is not known to be up to date", "path", c.target.path())
		return Same, nil
	case isOfOtherSource && c.mayReplace():
		return LikelyDifferent, nil
	case c.listingSuffices() && c.mayBeSame(*c.file.Listed):
		return c.withDigest(ctx, local, *c.file.Listed)
	}
	return c.byAsking(ctx, local)
}

// listingSuffices reports an exact listing that can show the version: it has a tag, or the saved version had none.
func (c *comparer) listingSuffices() bool {
	listed := c.file.Listed
	isExact := listed != nil && !listed.Approximate
	return isExact && (c.origin.Version.Tag == "" || listed.Version != "")
}

// byAsking compares the file with what the server says of the source now.
func (c *comparer) byAsking(ctx context.Context, local *os.File) (Comparison, error) {
	info, err := c.describeSource(ctx)
	if err == nil {
		err = c.source.CheckIsFile(info)
	}
	if err != nil {
		return Unknown, err
	}
	// On a disk with no attributes, an empty file with the source's time is all that a power cut leaves of a new file.
	c.isOlder = c.isEmptyWithTimeOf(info)
	switch {
	case !c.mayBeSame(info):
		return Compare(c.facts(info)), nil
	case !c.source.Stream.MatchesListing(info): // the description may be a cache's
		return Unknown, nil
	}
	return c.withDigest(ctx, local, info)
}

// mayBeSame reports that info shows the file to be the source, or has a digest where it has nothing else to go by.
func (c *comparer) mayBeSame(info schemes.Info) bool {
	comparison := Compare(c.facts(info))
	hasOnlyDigest := !c.hasOrigin && info.ModTime.IsZero() && c.digestOf(info) != ""
	return comparison == Same || comparison == Unknown && hasOnlyDigest
}

// isEmptyWithTimeOf reports an empty file with no origin that has the source's time.
func (c *comparer) isEmptyWithTimeOf(source schemes.Info) bool {
	return !c.hasOrigin && c.info.Size() == 0 && provenance.SameTime(c.info.ModTime(), source.ModTime)
}

// facts returns those of the file and of the source that info describes.
func (c *comparer) facts(info schemes.Info) Facts {
	now := c.source.Stream.StampOf(info)
	f := Facts{
		Source: schemes.Info{Size: info.Size, ModTime: info.ModTime},
		Target: schemes.Info{Size: c.info.Size(), ModTime: c.info.ModTime()},
		Proof:  ByHistory, TargetIsLocal: true,
	}
	// Some servers describe every file as empty until they are asked for its bytes.
	if isSizeDoubtful := info.Size == 0; isSizeDoubtful || c.file.Options.IsRangeOrDecoded() {
		f.Source.Size = -1
	}
	switch {
	case !c.hasOrigin:
	case !c.isOurs:
		f.History = Outdated
	default: // the origin has the source's own size and time, which may not be the file's
		f.Source, f.History = schemes.Info{Size: -1}, historyOf(c.origin, now)
	}
	return f
}

// historyOf returns what the origin of an untouched download says of that version of its source.
func historyOf(origin provenance.Origin, now version.Stamp) History {
	switch {
	case origin.ProvesSame(now):
		return RecordedEqual
	case origin.Resembles(now):
		return Outdated
	}
	return SourceChanged
}

// OriginProves reports whether a local file has an origin attribute, and whether that proves it to be that version of source.
func OriginProves(ctx context.Context, local *os.File, source *stream.Source, now version.Stamp) (hasOrigin, proves bool) {
	origin, hasOrigin := provenance.Read(ctx, local)
	stat, err := local.Stat()
	if err != nil || !hasOrigin {
		return false, false
	}
	isOurs := download.IsKeyOf(source, origin.Source) && origin.Untouched(stat)
	return true, isOurs && origin.ProvesSame(now)
}

// digestOf returns the digest that the server states for the bytes that would be saved, if any.
func (c *comparer) digestOf(info schemes.Info) digest.Digest {
	if c.file.Options.IsRangeOrDecoded() {
		return ""
	}
	return statedDigest(info)
}

// withDigest checks a file that seems to be the source against its stated digest, unless a strong tag has proved it.
func (c *comparer) withDigest(ctx context.Context, local *os.File, info schemes.Info) (Comparison, error) {
	isProvedByTag := c.isOurs && c.origin.Version.Strong && c.source.Stream.StampOf(info).Strong
	stated := c.digestOf(info)
	if stated == "" || isProvedByTag {
		return Same, nil
	}
	return c.byHash(ctx, local, stated)
}

// byHash compares the file with the source's checksums and, unless it is empty, with stated.
func (c *comparer) byHash(ctx context.Context, local *os.File, stated digest.Digest) (Comparison, error) {
	switch err := download.Verify(ctx, c.file, stated, local, c.info.Size()); {
	case errors.Is(err, checksum.ErrMismatch):
		return Different, nil
	case err != nil:
		return Unknown, err
	}
	return Same, nil
}

// describeSource returns the source's present description. Where asking could use up a
// one-time URL that is needed next, or has failed, it begins the download itself to find out.
func (c *comparer) describeSource(ctx context.Context) (schemes.Info, error) {
	source := c.source
	if source.HasBegun() {
		return source.Begin(ctx)
	}
	if c.file.Options.DryRun {
		return source.Stream.Stat(ctx)
	}
	workedBefore := c.isOurs || c.file.Listed != nil || source.CanResume(c.draft)
	isNeededNext := c.mayReplace() && source.Stream.Traits().OneTimeLinks
	if workedBefore || !isNeededNext {
		if info, err := source.Stream.Probe(ctx); err == nil || c.file.IsNotModified(err) {
			return info, err
		}
	}
	return source.Begin(ctx)
}

// compareAges finds out whether a mirror may replace a file that it did not save itself. That must
// look like another program's older copy. An editor that saves by renaming leaves no origin either.
func (c *comparer) compareAges(ctx context.Context) (err error) {
	source, local := *c.file.Listed, c.info.ModTime()
	if !HasExactTime(source) {
		if source, err = c.describeSource(ctx); err != nil {
			return err
		}
	}
	if source.ModTime.IsZero() {
		return nil
	}
	c.isNewer = local.After(source.ModTime)
	if isFromClock := local.Nanosecond() != 0; isFromClock && c.file.Listed.Zoneless { // a time from the server is in its zone too
		local = local.Add(version.MaxZone)
	}
	isOlderCopy := !local.After(source.ModTime) && !disk.IsDatedByWrite(c.target.path(), c.info)
	c.isOlder = c.isOlder || isOlderCopy
	return nil
}

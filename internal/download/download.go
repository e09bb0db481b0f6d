// Package download saves one URL as one file. The file gets its name only when
// it is complete and verified, and an interrupted run is continued by the next.
//
// It may assume that a stream gives right bytes or an error, and that no other
// job of the same batch wants its name. Other processes may.
package download

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/cache"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/filesize"
	"github.com/fetch/fetch/internal/format/htmlpage"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

// maxRaces bounds how often a download yields to other processes.
const maxRaces = 100

// Status is how a download ended. The values are the public ones.
type Status string

// The ways to end without an error.
const (
	Saved     Status = "saved"
	Resumed   Status = "resumed"
	Unchanged Status = "unchanged"
	Skipped   Status = "skipped"
)

// What a sync or a check finds, in the place of a download.
const (
	Deleted Status = "deleted"
	Missing Status = "missing"
	Differs Status = "differs"
	Extra   Status = "extra"
)

// Settings are what the downloads of one call share.
type Settings struct {
	IfExists     IfExists
	Sync, DryRun bool
	// Mode, if not 0, is the permissions that each file gets.
	Mode fs.FileMode
	// Offset and End select a range of the source, as in [stream.Span].
	Offset, End int64
	// Decoded says that the bytes saved are not the bytes stored.
	Decoded bool
	// Segments is how many connections to open at once. With 0, up to
	// MaxSegments are added while they help.
	Segments, MaxSegments int
	// Patience is how long to wait for another process that shows no progress.
	Patience time.Duration
	Logger   *slog.Logger
	// Cache may be nil.
	Cache *cache.Cache
}

// partial reports that the file is not the source's bytes at the source's
// offsets, so it can be neither resumed nor split.
func (s *Settings) partial() bool { return s.Offset > 0 || s.End > 0 || s.Decoded }

// maxSegments lets an origin's own budget take the place of the client's.
func (s *Settings) maxSegments(source *stream.Source) int {
	return cmp.Or(source.OwnConnections(), s.MaxSegments)
}

// Job is one download.
type Job struct {
	Source *stream.Source
	// Fallbacks are other places for the same file, in the order to try them.
	Fallbacks []*stream.Source
	// Size is the length that the file must have.
	Size filesize.Size
	// Guard, if set, is what screens the source's responses.
	Guard    *htmlpage.Guard
	Expected checksum.Expected
	// Conditional says that the source's ErrNotModified is an answer, and no failure.
	Conditional bool
	// Listed, if set, is the source's entry in a listing.
	Listed *schemes.Info
	// RoughTime, if not zero, is the file's time if the source gives none.
	RoughTime time.Time

	Folder *disk.Folder
	// Name is the target's path within Folder.
	Name string
	// Named says that the user chose the target, and so expects it to be replaced.
	Named bool
	// Mirrored says that the file is part of a mirror, which replaces an older file that is no edited download.
	Mirrored bool
	// Replaces, if not nil, is a file that the caller has found to differ. It is replaced if it is still untouched.
	Replaces fs.FileInfo
	// Numbers must be set under [Rename].
	Numbers *Numbers
	// CallerChose says that no server had a say in Name, so a link there may
	// lead out of Folder.
	CallerChose bool

	// Settle, if set, gives the name and checksums that follow from a response.
	Settle func(schemes.Info) (string, checksum.Expected, error)
	// Claim checks that no other download wants the file that a link leads to.
	Claim func(path string) error
	// Progress, if set, may be called concurrently.
	Progress func(name string, done, size int64)
}

// Outcome is what a download did.
type Outcome struct {
	// Name is the job's, unless a server or a file in the way changed it.
	Name   string
	Status Status
	// Bytes is how many bytes were received, and Size is the file's length or -1.
	Bytes, Size int64
	// Version is that of the bytes received.
	Version version.Stamp
	// Info is what the source said of them.
	Info schemes.Info
	// ServedBy is as in the public result, and so is Sum.
	ServedBy string
	Sum      checksum.Sum
	// Occupied says that a file has the name, and that the job had no right to replace it.
	Occupied bool
}

// download is a job under way. Only the goroutine of Run uses it.
type download struct {
	job      Job
	settings *Settings
	source   *source
	// places are the job's own source and its fallbacks, of which job.Source is now one.
	places []*stream.Source
	target *target
	// draft is nil until there is a part file, or a response.
	draft draft
	// spooled is nil unless the bytes go to a spool, and to no target.
	spooled *spoolDraft
	// old is nil if no file has the target's name.
	old     *existing
	outcome Outcome
}

// Run does the job.
func Run(ctx context.Context, job Job, settings *Settings) (outcome Outcome, err error) {
	places := job.places()
	err = tryPlaces(ctx, places, settings.Logger, func(place *stream.Source) (err error) {
		received := outcome.Bytes
		job.Source = place
		outcome, err = runAt(ctx, job, places, settings)
		outcome.Bytes += received
		return err
	})
	return outcome, err
}

func runAt(ctx context.Context, job Job, places []*stream.Source, settings *Settings) (Outcome, error) {
	d := &download{
		job: job, settings: settings, places: places, outcome: Outcome{Size: -1},
		source: newSource(job, places, settings), target: newTarget(job.Folder, job.Name),
	}
	defer d.source.closeOpened()
	defer d.target.close()
	err := d.run(ctx)
	if job.Conditional && errors.Is(err, fault.ErrNotModified) {
		err = d.leaveUnchanged(ctx)
	}
	d.outcome.Name = d.target.name
	d.outcome.Occupied = d.old != nil && !d.permission().granted()
	return d.outcome, err
}

func (d *download) run(ctx context.Context) error {
	if d.job.Settle != nil {
		if err := d.nameByServer(ctx); err != nil {
			return err
		}
	}
	namedByServer := !d.job.Named || d.job.Listed != nil
	if namedByServer && partfile.IsSideFile(d.target.name) {
		return fault.Mark(fault.OtherTarget, fault.New(fault.ErrBlocked, "the name %s is reserved for unfinished downloads", d.target.name))
	}
	for range maxRaces {
		if err := d.try(ctx); !errors.Is(err, partfile.ErrRaced) {
			return err
		}
	}
	return fault.New(fault.ErrBlocked, "other processes keep changing %s", d.target.path())
}

// leaveUnchanged keeps whatever has the target's name, if anything does.
func (d *download) leaveUnchanged(ctx context.Context) error {
	d.outcome.Status = Unchanged
	if d.old == nil {
		return nil
	}
	d.outcome.Size = d.old.info.Size()
	return d.verifySkipped(ctx)
}

// nameByServer lets the response name the file. It asks with the download
// itself, since the link may work only once.
func (d *download) nameByServer(ctx context.Context) error {
	describe := d.source.begin
	if d.settings.DryRun {
		describe = d.job.Source.Stat
	}
	info, err := describe(ctx)
	if err != nil {
		return err
	}
	name, expected, err := d.job.Settle(info)
	d.target.rename(name)
	d.job.Expected = expected
	d.job.Source.HasChecksum = !expected.IsZero()
	return err
}

// try goes from the target as it is now to the finished file.
func (d *download) try(ctx context.Context) error {
	if d.settings.IfExists == Rename {
		if err := d.target.takeFreeName(d.job.Numbers); err != nil {
			return err
		}
	}
	if err := d.findDraft(ctx); err != nil {
		return err
	}
	defer d.closeDraft()
	next, err := d.lookAtTarget(ctx)
	if next == skip || errors.Is(err, fs.ErrExist) {
		d.discardDraftIfSaved(ctx)
	}
	switch {
	case err != nil:
		return err
	case next == skip:
		d.outcome.Status = Skipped
	case next == keep:
		d.outcome.Status = Unchanged
		d.discardDraft()
		d.cacheKept(ctx)
		return d.setKeptMode()
	case d.settings.DryRun:
		d.outcome.Status = Saved
		return d.checkWithinReach(ctx)
	default:
		if served, err := d.saveFromCache(ctx); served || err != nil {
			return err
		}
		return d.save(ctx)
	}
	return nil
}

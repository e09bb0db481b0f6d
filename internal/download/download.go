// Package download saves one URL as one file. The file gets its name only when
// it is complete and verified, and an interrupted run is continued by the next.
package download

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/format/checksum"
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

// Settings are what the downloads of one call share.
type Settings struct {
	IfExists     IfExists
	Sync, DryRun bool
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
}

// Job is one download.
type Job struct {
	*Settings
	Source *stream.Source
	Folder *disk.Folder
	// Name is the target's path within Folder.
	Name string
	// Named says that the user chose the target, and so expects it to be replaced.
	Named bool
	// CallerChose says that no server had a say in Name, so a link there may
	// lead out of Folder.
	CallerChose bool
	// Settle, if set, gives the name and checksums that follow from a response.
	Settle func(schemes.Info) (string, checksum.Expected, error)
	// Claim checks that no other download wants the file that a link leads to.
	Claim func(path string) error
	// Listed, if set, is the source's entry in a listing.
	Listed   *schemes.Info
	Expected checksum.Expected
	// Guard, if set, is what screens the source's responses.
	Guard *htmlpage.Guard
	// Progress, if set, may be called concurrently.
	Progress func(done, size int64)
}

// Outcome is what a download did. The target is the job's Name.
type Outcome struct {
	Status Status
	// Bytes is how many bytes were received, and Size is the file's length or -1.
	Bytes, Size int64
}

// download is a job under way.
type download struct {
	*Job
	Outcome
	key string
	// wanted is the name before a number was added to it.
	wanted string
	// file is where in Folder the bytes go: at Name, or where a link there leads.
	file        string
	throughLink bool
	// elsewhere is the folder that a link led out to, if one did.
	elsewhere *disk.Folder
	// opened is a stream from the source's start that nobody has read yet.
	opened *stream.Stream
	part   *partfile.Draft
	// old has no info if there is no such file.
	old existing
	// oldPath is where old was looked for.
	oldPath string
	// targetChanged says that someone wrote to the target during the download.
	targetChanged bool
}

// Run does the job. It may change the job's Name.
func Run(ctx context.Context, job *Job) (Outcome, error) {
	d := &download{Job: job, Outcome: Outcome{Size: -1}, key: job.sourceKey()}
	defer d.close()
	if job.Settle != nil {
		if err := d.nameByServer(ctx); err != nil {
			return d.Outcome, err
		}
	}
	if partfile.IsSideFile(d.Name) && (!d.Named || d.Listed != nil) {
		return d.Outcome, fault.New(fault.ErrBlocked, "the name %s is reserved for unfinished downloads; choose another with -o", d.Name)
	}
	d.file = d.Name
	for range maxRaces {
		if err := d.run(ctx); !errors.Is(err, partfile.ErrRaced) {
			return d.Outcome, err
		}
	}
	return d.Outcome, fault.New(fault.ErrBlocked, "other processes keep changing %s", d.Folder.Join(d.file))
}

func (d *download) run(ctx context.Context) (err error) {
	if err := d.chooseName(); err != nil {
		return err
	}
	if !d.DryRun {
		d.part, err = partfile.Find(ctx, d.Folder, d.file, d.Patience, func() {
			d.closeOpened()
			d.Logger.Warn("waiting for another process that is saving this file", "path", d.Folder.Join(d.file))
		})
		if err != nil {
			return err
		}
	}
	defer func() {
		if d.part != nil {
			d.part.Close()
		}
	}()
	d.Status, err = d.lookAtTarget(ctx)
	switch {
	case d.Status == Unchanged && d.part != nil:
		d.part.Discard()
		return err
	case err != nil, d.Status != "":
		return err
	case d.DryRun:
		d.Status = Saved
		return nil
	}
	return d.save(ctx)
}

// lookAtTarget returns a status only if there is nothing to fetch.
func (d *download) lookAtTarget(ctx context.Context) (Status, error) {
	info, err := d.Folder.Lstat(d.file)
	d.noteTarget(info)
	if info == nil {
		return "", cmp.Or(err, d.claimLinked())
	}
	if info.Mode().Type() == fs.ModeSymlink && !d.throughLink && d.usesContent() {
		return "", cmp.Or(d.followLink(), partfile.ErrRaced)
	}
	status, err := d.judgeExisting(ctx)
	if status != "" || err != nil {
		d.Size = info.Size()
		return status, err
	}
	return "", d.claimLinked()
}

// noteTarget compares with the previous look, since a run that loses its part
// starts again before its commit could notice an edit.
func (d *download) noteTarget(info fs.FileInfo) {
	path := d.Folder.Join(d.file)
	if path == d.oldPath && info != nil && !partfile.IsUntouched(d.old.info, info) {
		d.targetChanged = true
	}
	d.old, d.oldPath = existing{info: info}, path
}

// usesContent reports that an existing file would be read or replaced.
func (d *download) usesContent() bool {
	return d.IfExists == Update || d.IfExists == Overwrite || d.IfExists == Skip && !d.Expected.IsZero()
}

func (d *download) claimLinked() error {
	if !d.throughLink {
		return nil
	}
	return d.Claim(d.Folder.Join(d.file))
}

func (d *download) close() {
	d.closeOpened()
	if d.elsewhere != nil {
		d.elsewhere.Close()
	}
}

// save transfers the file, starting again on one fresh stream when its parts
// turn out not to belong together.
func (d *download) save(ctx context.Context) error {
	for restarted := false; ; restarted = true {
		t := &transfer{download: d, alone: restarted}
		err := t.run(ctx)
		mismatch := errors.Is(err, checksum.ErrMismatch)
		if err == nil || !mismatch && !errors.Is(err, schemes.ErrChanged) {
			return err
		}
		if d.part != nil {
			d.part.Discard()
			d.part = nil
		}
		// A checksum that one whole response fails is a verdict on the source.
		if mismatch && (!t.joined.Load() || restarted) {
			return err
		}
		if unjoinable, ok := errors.AsType[*stream.UnjoinableError](err); ok {
			err = unjoinable.Cut
		}
		// An earlier run's part is no failure of this run's attempts.
		if err := d.Source.Restart(ctx, err, !t.resumed); err != nil {
			return err
		}
	}
}

func (d *download) closeOpened() {
	if d.opened != nil {
		d.opened.Close()
		d.opened = nil
	}
}

// partial reports that the file is not the source's bytes at the source's
// offsets, so it can be neither resumed nor split.
func (s *Settings) partial() bool { return s.Offset > 0 || s.End > 0 || s.Decoded }

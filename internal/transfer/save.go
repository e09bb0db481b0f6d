package transfer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/disk/inherit"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/schemes"
)

// maxRaces bounds how often a download yields to other processes.
const maxRaces = 100

// save is the copy of one item to a local folder. It decides what becomes of an existing
// file, and is the [download.Destination] that gives the new one its name.
type save struct {
	item   *Item
	result Result

	// The rest start anew for each source.

	source *download.Source
	target *target
	part   *download.Part
	// old is nil if no file has the target's name.
	old *existingFile
	// opened describes the source as it is being read.
	opened schemes.Info
}

func (s *save) options() *options.Options { return s.item.Source.Options }

// choice returns what to do about an existing file. A planner that has listed the target has chosen the one file to replace.
func (s *save) choice() options.IfExists {
	if s.item.Planned != nil {
		return options.Fail
	}
	return s.options().IfExists
}

// from saves the file from one of its sources.
func (s *save) from(ctx context.Context, source *download.Source, target *target) error {
	defer target.close()
	s.source, s.target, s.old, s.result.Size = source, target, nil, -1
	err := s.run(ctx)
	if s.item.Source.IsNotModified(err) { // whatever has the target's name stays, if anything does
		s.result.Status, err = Unchanged, nil
		if s.old != nil {
			s.result.Size, err = s.old.info.Size(), s.old.verify(ctx)
		}
	}
	s.result.Protected = s.old != nil && !s.old.mayReplace()
	return err
}

func (s *save) run(ctx context.Context) error {
	if s.item.FromResponse != nil {
		if err := s.nameByResponse(ctx); err != nil {
			return err
		}
	}
	if !s.item.Named && partfile.IsSideFile(s.target.name) {
		return fault.Mark(fault.OtherTarget, fault.New(fault.ErrBlocked, "the name %s is reserved for unfinished downloads", s.target.name))
	}
	for races := range maxRaces {
		if err := s.try(ctx, races > 0); !errors.Is(err, partfile.ErrRaced) {
			return err
		}
	}
	return fault.New(fault.ErrBlocked, "other processes keep changing %s", s.target.path())
}

// nameByResponse lets this source's response name the file. It asks with the download itself, since the URL may work only once.
func (s *save) nameByResponse(ctx context.Context) error {
	describe := s.source.Begin
	if s.options().DryRun {
		describe = s.source.Stream.Stat
	}
	info, err := describe(ctx)
	if err != nil {
		return err
	}
	name, expected, err := s.item.FromResponse(info)
	s.target.rename(name)
	s.item.Source.Expected, s.source.Stream.HasChecksum = expected, !expected.IsZero()
	return err
}

// try goes from the target as it is now to the finished file. It returns [partfile.ErrRaced] to be called again.
func (s *save) try(ctx context.Context, hasRaced bool) error {
	if s.choice() == options.Rename {
		if err := s.target.takeFreeName(); err != nil {
			return err
		}
	}
	s.part = &download.Part{Folder: s.target.folder, Name: s.target.file}
	defer s.part.Close()
	if hasRaced || s.mayHavePart() {
		if err := s.findPart(ctx); err != nil {
			return err
		}
	}
	action, err := s.decide(ctx)
	if action == Skip || errors.Is(err, fs.ErrExist) {
		s.discardPartIfSaved(ctx)
	}
	switch {
	case err != nil:
		return err
	case action == Skip:
		s.result.Status = Skipped
		return s.old.verify(ctx)
	case action == UpToDate:
		s.old.addToCache(ctx)
		return s.keepOld()
	case s.options().DryRun:
		s.result.Status = Saved
		return s.source.CheckReachable(ctx)
	}
	file := s.item.Source
	file.OnProgress = file.Progress(file.URL, s.item.Target.LocalPath([]string{s.target.name}))
	got, err := s.source.Save(ctx, s)
	s.result.Bytes, s.result.ServedBy = s.result.Bytes+got.Bytes, got.ServedBy
	return err
}

// mayHavePart is false for a small new file of which the target's listing showed no part. To
// look for one would add a tenth to its cost. One that has appeared since is a race like any other.
func (s *save) mayHavePart() bool {
	p := s.item.Planned
	return p == nil || !p.HasNoParts || p.Old != nil || p.Size < 0 || p.Size > partfile.MaxSmall
}

// findPart takes the part file that an earlier run left, or waits for the process that is writing it.
func (s *save) findPart(ctx context.Context) error {
	file, t := s.item.Source, s.target
	if file.Options.DryRun {
		return nil
	}
	err := s.part.Find(ctx, file.LockTimeout, func() {
		s.source.CloseOpened()
		_, _ = t.watch() // so that an edit during the wait is seen; the next call gets any error again
		file.Logger.WarnContext(ctx, "waiting for another process that is saving this file", "path", t.path())
	})
	if hasNone := err == nil && s.part.Draft() == nil; hasNone && t.name != t.wanted {
		s.part.Borrow(t.wanted, s.source) // a numbered name continues the part of the wanted one
	}
	return err
}

// decide looks at the target. Replace and CompareFirst both mean that the source is to be downloaded.
func (s *save) decide(ctx context.Context) (action Action, err error) {
	s.old = nil
	s.item.Source.GuardReplacing(nil)
	info, err := s.target.watch()
	if action = Replace; info != nil {
		s.old = &existingFile{item: s.item, choice: s.choice(), source: s.source, target: s.target, info: info}
		action, err = s.old.decide(ctx, s.part.Draft())
	}
	downloads := err == nil && (action == Replace || action == CompareFirst)
	mustClaim := s.target.viaSymlink && s.item.ClaimSymlinked != nil
	switch {
	case errors.Is(err, partfile.ErrRaced):
	case !downloads && info != nil:
		s.result.Size = info.Size()
	case downloads && mustClaim:
		err = s.item.ClaimSymlinked(s.target.path())
	}
	return action, err
}

// keepOld leaves a file that is up to date, and gives it the mode that a new one would get.
func (s *save) keepOld() error {
	s.result.Status = Unchanged
	s.part.Discard()
	o, t := s.options(), s.target
	needsMode := o.Mode != 0 && filekind.Mode(s.old.info) != o.Mode
	if !needsMode || o.DryRun {
		return nil
	}
	return t.folder.Fail("set the mode of", t.file, t.folder.Root().Chmod(t.file, o.Mode))
}

// discardPartIfSaved is for a file that this item may not replace. If that has the part's bytes,
// as when another process was first with the same download, no run will need the part.
func (s *save) discardPartIfSaved(ctx context.Context) {
	draft := s.part.Draft()
	if draft == nil || s.old == nil {
		return
	}
	size := s.old.info.Size()
	if record, ok := draft.Record(); ok && record.Version.Size == size {
		if comparison, _ := s.old.compareWith(ctx, io.NewSectionReader(draft, 0, size)); comparison == Same {
			s.part.Discard()
		}
	}
}

// The rest of this file implements [download.Destination].

func (s *save) Path() string { return s.target.path() }

func (s *save) Draft() download.Draft { return s.part.Draft() }

func (s *save) Discard() { s.part.Discard() }

func (s *save) Prepare(info schemes.Info, length int64, have []partfile.Range) (download.Draft, error) {
	if s.old != nil {
		// The source may have been opened only to compare it, and another length settles that.
		if hasOtherLength := length >= 0 && length != s.old.info.Size(); hasOtherLength {
			if _, err := s.old.decideAgain(Different); err != nil {
				s.result.Size = s.old.info.Size()
				return nil, err
			}
		}
	}
	s.opened, s.result.Size = info, length
	mode := inherit.CreationMode(s.old.fileInfo(), s.sourceMode())
	if s.options().Mode != 0 { // the file may prove to be a private one
		mode = filemode.Private
	}
	return s.part.Prepare(length, have, download.PartOptions{Mode: mode, IsNew: s.old == nil, SourceIsLocal: s.source.Stream.URL.Scheme() == "file"})
}

// sourceMode returns the mode for a new file, before the umask.
func (s *save) sourceMode() fs.FileMode {
	return filemode.OfCopy(s.source.Stream.URL, s.opened.Mode, s.item.Source.Listed)
}

// Commit gives the draft its name, unless the existing file has the same bytes or may not be replaced.
func (s *save) Commit(ctx context.Context, file download.Complete) error {
	s.result.Size, s.result.Version = file.Size, file.Version
	if s.old == nil {
		return s.publish(ctx, file)
	}
	if err := s.checkNotPage(file.Size); err != nil {
		s.part.Discard()
		return err
	}
	if s.old.action != CompareFirst {
		return s.publish(ctx, file)
	}
	comparison, err := s.old.compareWith(ctx, io.NewSectionReader(s.part.Draft(), 0, file.Size))
	if err != nil {
		return err
	}
	switch action, err := s.old.decideAgain(comparison); action {
	case Refuse:
		s.result.Size = s.old.info.Size()
		return fault.Mark(download.ErrRefused, err)
	case UpToDate:
		s.old.recordEqual(ctx, file, s.part.Draft())
		return s.keepOld()
	}
	return s.publish(ctx, file)
}

// checkNotPage shows the guard a response again that named its own file, since the file that it would replace was not known the first time.
func (s *save) checkNotPage(size int64) error {
	if s.item.FromResponse == nil || s.source.Stream.HasChecksum {
		return nil
	}
	return s.source.Stream.CheckContent(s.opened, io.NewSectionReader(s.part.Draft(), 0, size))
}

// publish gives the draft its name or, under Rename, the next free one if that has just been taken.
func (s *save) publish(ctx context.Context, file download.Complete) error {
	o := s.options()
	origin := provenance.Origin{Source: file.Key, Version: file.Version, Size: file.Size, ModTime: s.modTime(file.Version.ModTime)}
	finish := partfile.Finish{Old: s.old.fileInfo(), Mode: o.Mode, SourceMode: s.sourceMode(), IsMove: o.Move, Sync: o.Fsync}
	if s.choice() == options.Overwrite { // whatever is there by now
		finish.Old, _ = s.target.lstat()
	}
	err := s.part.Publish(ctx, origin, finish)
	for range maxRaces {
		if s.choice() != options.Rename || !errors.Is(err, partfile.ErrTargetChanged) {
			break
		}
		if err := s.target.takeFreeName(); err != nil {
			return err
		}
		s.part.Rename(s.target.file)
		err = s.part.Publish(ctx, origin, finish)
	}
	switch {
	case errors.Is(err, partfile.ErrTargetChanged):
		s.target.written = true
	case err != nil:
	case file.Resumed:
		s.result.Status = Resumed
	default:
		s.result.Status = Saved
	}
	return err
}

// modTime returns the time for the new file: the response's, or else the listing's, or else now.
func (s *save) modTime(t time.Time) time.Time {
	if planned := s.item.Planned; t.IsZero() && planned != nil {
		t = planned.ModTime(schemes.Info{})
	}
	if t.IsZero() {
		return time.Now().UTC()
	}
	return t
}

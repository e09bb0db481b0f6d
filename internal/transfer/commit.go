package transfer

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/disk/inherit"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/schemes"
)

// This file makes a save a [download.Destination].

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
		return s.publish(file)
	}
	if err := s.checkNotPage(file.Size); err != nil {
		s.part.Discard()
		return err
	}
	if s.old.action != CompareFirst {
		return s.publish(file)
	}
	answer, err := s.old.compareWith(ctx, io.NewSectionReader(s.part.Draft(), 0, file.Size))
	if err != nil {
		return err
	}
	switch action, err := s.old.decideAgain(answer); action {
	case Refuse:
		s.result.Size = s.old.info.Size()
		return fault.Mark(download.ErrRefused, err)
	case Keep:
		s.old.recordEqual(file)
		return s.keepOld()
	}
	return s.publish(file)
}

// checkNotPage shows the guard a response again that named its own file, since the file that it would replace was not known the first time.
func (s *save) checkNotPage(size int64) error {
	if !s.isNamedByResponse || s.source.Stream.HasChecksum {
		return nil
	}
	return s.source.Stream.CheckContent(s.opened, io.NewSectionReader(s.part.Draft(), 0, size))
}

// publish gives the draft its name or, under Rename, the next free one if that has just been taken.
func (s *save) publish(file download.Complete) error {
	o := s.options()
	origin := provenance.Origin{Source: file.Key, Version: file.Version, Size: file.Size, ModTime: s.modTime(file.Version.ModTime)}
	finish := partfile.Finish{Old: s.old.fileInfo(), Mode: o.Mode, SourceMode: s.sourceMode(), Sync: o.Fsync}
	if s.choice() == options.Overwrite { // whatever is there by now
		finish.Old, _ = s.target.lstat()
	}
	err := s.part.Publish(origin, finish)
	for range maxRaces {
		if s.choice() != options.Rename || !errors.Is(err, partfile.ErrTargetChanged) {
			break
		}
		if err := s.target.takeFreeName(); err != nil {
			return err
		}
		s.part.Rename(s.target.file)
		err = s.part.Publish(origin, finish)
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
	if listed := s.item.Listed; t.IsZero() && listed != nil {
		t = listed.ModTime(schemes.Info{})
	}
	if t.IsZero() {
		return time.Now().UTC()
	}
	return t
}

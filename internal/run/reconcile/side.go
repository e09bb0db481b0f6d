package reconcile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/internal/upload"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Side is the source or the target of a sync.
type Side struct {
	URL  *uri.URL
	Site walk.Site
	// Dir is the folder as the caller spelled it, if it is on this machine.
	Dir string
}

// side does the same few things on a local folder and on a server. A path is the names below the side.
// A local folder is reached directly, since no limit or policy is about that.
type side struct {
	Side
	remote walk.Remote
	saver  *run.Saver
}

func newSide(s Side, saver *run.Saver) *side {
	var remote walk.Remote = s.Site
	if s.Dir != "" {
		remote = localTree{s.Site}
	}
	return &side{Side: s, remote: remote, saver: saver}
}

func (s *side) isLocal() bool { return s.Dir != "" }

// isStore reports an object store, in which any name may occur, and whose times are those of the uploads.
func (s *side) isStore() bool { return s.Site.Caller.Dispatcher.HasKeys(s.URL) }

// can reports that the side's handler is an A.
func can[A any](s *side) bool {
	_, able := s.Site.Caller.Dispatcher.Handlers[s.URL.Scheme()].(A)
	return able
}

func (s *side) transfer(u *uri.URL) *stream.Source { return s.Site.Caller.Source(u, stream.Use{}) }

func (s *side) folderURL(path []string) *uri.URL { return s.URL.Join(path...).Join("") }

func (s *side) localPath(path []string) string { return filepath.Join(s.Dir, filepath.Join(path...)) }

// walk yields all below the side, with what the selection leaves out marked.
func (s *side) walk(ctx context.Context, selection walk.Selection) iter.Seq[walk.Entry] {
	walker := &walk.Walker{
		Remote: s.remote, Pattern: walk.Children().Deep(), Parallel: selection.Parallel, Thorough: true,
		Filter: selection.Filter, Period: selection.Period, Depth: selection.Depth, ShowsFiltered: true,
	}
	return walker.Walk(ctx, s.URL)
}

// outcome is about what is at path.
func (s *side) outcome(path []string, isFolder bool, status download.Status) run.Outcome {
	u, ending := s.URL.Join(path...), ""
	if isFolder {
		u, ending = u.Join(""), string(filepath.Separator)
	}
	outcome := run.Outcome{URL: u.Redacted(), Status: status, Size: -1}
	if s.isLocal() {
		outcome.Path = s.localPath(path) + ending
	}
	return outcome
}

// lookUp describes what the side has at path, under whatever spelling, or returns nil.
func (s *side) lookUp(ctx context.Context, path []string) (*schemes.Info, error) {
	return s.orMissing(s.stat(ctx, path))
}

func (s *side) stat(ctx context.Context, path []string) (info schemes.Info, err error) {
	u := s.URL.Join(path...)
	if s.isLocal() {
		info, err = lstat(u, s.localPath(path))
	} else {
		source := s.transfer(u)
		info, err = source.StatKey(ctx)
		err = source.Failure("stat", err)
	}
	if err == nil && dispatch.LedToFolder(u, info) {
		info.Mode = fs.ModeDir
	}
	return info, err
}

// orMissing returns nil, and no error, if err says that there is no such file.
func (s *side) orMissing(info schemes.Info, err error) (*schemes.Info, error) {
	// A store denies a missing key to those who may list only some of its keys.
	isDeniedAsMissing := s.isStore() && errors.Is(err, fs.ErrPermission) && !errors.Is(err, schemes.ErrLogin)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), isDeniedAsMissing:
		return nil, nil
	case err != nil:
		return nil, err
	}
	return &info, nil
}

// mayBeCached reports an answer that a cache in front of the server could have given.
func (s *side) mayBeCached(info schemes.Info) bool { return info.Header != nil && !s.isStore() }

// hasFolder is false too if the side will not say.
func (s *side) hasFolder(ctx context.Context, path []string) bool {
	if s.isLocal() {
		info, err := os.Stat(s.localPath(path))
		return err == nil && info.IsDir()
	}
	_, err := s.Site.List(ctx, s.folderURL(path), false)
	return err == nil
}

// open reads the file at u, which must agree with listed unless that is nil.
func (s *side) open(ctx context.Context, u *uri.URL, listed *stream.Listed) (io.ReadCloser, schemes.Info, error) {
	if s.isLocal() {
		return openLocal(u)
	}
	source := s.Site.Caller.Source(u, stream.Use{Paced: true, Listed: listed})
	r, err := resource.Open(ctx, source, resource.Options{Segments: 1, Verify: checksum.Expected{}.Reader})
	if err != nil {
		return nil, schemes.Info{}, err
	}
	return r, r.Info, nil
}

// writeMarker stores a short text at path, and makes the folders above it.
func (s *side) writeMarker(ctx context.Context, path []string, text string) error {
	if !s.isLocal() {
		_, err := upload.Job{Target: s.transfer(s.URL.Join(path...))}.FromReader(ctx, strings.NewReader(text))
		return err
	}
	if err := s.makeFolder(ctx, path[:len(path)-1]); err != nil {
		return err
	}
	return fault.Local(os.WriteFile(s.localPath(path), []byte(text), 0o666))
}

func (s *side) makeFolder(ctx context.Context, path []string) error {
	return s.makeFolderWithMode(ctx, path, filemode.Folder)
}

// makeFolderWithMode leaves the mode of an existing folder as it is.
func (s *side) makeFolderWithMode(ctx context.Context, path []string, mode fs.FileMode) error {
	if s.isLocal() {
		folder, release := s.saver.Folder(s.Dir)
		defer release()
		return folder.MkdirWithMode(filepath.Join(".", filepath.Join(path...)), mode)
	}
	if !filemode.IsPrivate(mode) {
		mode = 0
	}
	folder := s.transfer(s.folderURL(path))
	return folder.Failure("sync", folder.MakeFolder(ctx, mode))
}

// remove takes one name from the side, and never what a folder holds or a link leads to.
func (s *side) remove(ctx context.Context, path []string, isFolder bool) error {
	u := s.URL.Join(path...)
	if isFolder {
		u = u.Join("")
	}
	if s.isLocal() {
		folder, release := s.saver.Folder(s.Dir)
		defer release()
		return fault.Before("remove", u, folder.Remove(filepath.Join(path...), isFolder))
	}
	doomed := s.transfer(u)
	return doomed.Failure("remove", doomed.Remove(ctx, false))
}

func (s *side) canRename() bool { return s.isLocal() || can[schemes.Renamer](s) }

// rename gives a file a name that is free, and makes the folders above that.
func (s *side) rename(ctx context.Context, from, to []string) error {
	if !s.isLocal() {
		file := s.transfer(s.URL.Join(from...))
		return file.Failure("rename", file.Rename(ctx, s.URL.Join(to...), false))
	}
	if err := s.makeFolder(ctx, to[:len(to)-1]); err != nil {
		return err
	}
	folder, release := s.saver.Folder(s.Dir)
	defer release()
	name := filepath.Join(to...)
	return folder.Fail("write", name, disk.RenameNew(folder.Root(), filepath.Join(from...), name))
}

// flush makes the file at path outlast a power cut.
func (s *side) flush(ctx context.Context, path []string) error {
	if s.isLocal() {
		return fault.Local(disk.Flush(s.localPath(path)))
	}
	file := s.transfer(s.URL.Join(path...))
	return file.Failure("flush", file.Flush(ctx))
}

// isIndexPage reports a web folder that is listed for people, and so not by WebDAV.
func (s *side) isIndexPage(ctx context.Context) bool {
	if !s.Site.Traits(s.URL).IndexPages {
		return false
	}
	page, err := s.Site.List(ctx, s.URL, false)
	return err == nil && slices.ContainsFunc(page.Entries, func(e schemes.Info) bool { return e.Approximate && e.Size != 0 })
}

// checkAbilities refuses a side whose scheme lacks what the job needs.
func (r *syncer) checkAbilities() error {
	lacks := func(s *side, what string) error {
		return fault.Before("sync", s.URL, fault.Mark(errors.ErrUnsupported, fault.Invalid("%s URLs %s", s.URL.Scheme(), what)))
	}
	source, target := r.source, r.target
	switch {
	case !can[schemes.Lister](source):
		return lacks(source, "have no folders, so they cannot be a source")
	case r.job.Move && !can[schemes.Remover](source):
		return lacks(source, "cannot be removed, so nothing can be moved from there")
	case r.job.Move && source.isIndexPage(r.ctx):
		return lacks(source, "can be removed only by WebDAV, so nothing can be moved from an index page")
	case target.isLocal():
	case !can[schemes.Uploader](target):
		return lacks(target, "cannot be written to, so they cannot be a target")
	case !can[schemes.Lister](target):
		return lacks(target, "cannot be listed, so they cannot be a target")
	case r.job.Delete && !can[schemes.Remover](target):
		return lacks(target, "cannot be removed, so nothing can be deleted there")
	}
	return nil
}

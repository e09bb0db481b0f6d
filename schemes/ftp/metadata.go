package ftp

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/schemes"
)

func (h *handler) MakeFolder(ctx context.Context, req *schemes.Request) error {
	target, err := parseTarget(req.URL)
	if err != nil || target.path == "" {
		return err
	}
	inside := strings.TrimRight(target.path, "/") + "/x"
	return h.route(req, func() error {
		if err := h.pool.checkTilde(ctx, req, inside); err != nil {
			return err
		}
		return asForbidden(h.pool.run(ctx, req, func(s *session) error {
			if isPrivate(req.FolderMode) {
				return s.ensurePrivateFolder(target.path, req.FolderMode)
			}
			_, err := s.enterFolderOf(inside, true)
			return err
		}))
	}, errChangeByProxy)
}

// ensurePrivateFolder makes a folder with the given mode. One that exists keeps its own.
func (s *session) ensurePrivateFolder(folder string, mode fs.FileMode) error {
	name, err := s.enterFolderOf(folder, true)
	if err != nil {
		return err
	}
	isNew := mayMake(name) && s.makeFolder(name)
	chmodFailed := isNew && !s.chmod(name, mode&^usualUmask)
	if chmodFailed && filemode.Exposes(s.listedMode(name), mode) {
		filemode.WarnExposed(s.ctx, s.pool.env.Logger, s.url)
	}
	return s.changeFolder(cmp.Or(name, "."))
}

// listedMode returns the mode that the listing of the session's folder shows for name, or 0.
func (s *session) listedMode(name string) fs.FileMode {
	entries, _, _ := s.tryList("") // a lost connection shows at the next command
	for _, entry := range entries {
		if path.Base(entry.Name) == path.Base(name) {
			return entry.Mode
		}
	}
	return 0
}

func (h *handler) SetModTime(ctx context.Context, req *schemes.Request, modTime time.Time) error {
	target, err := parseEntryTarget(req.URL)
	if err != nil {
		return err
	}
	return h.route(req, func() error {
		return change{pool: &h.pool, req: req}.inFolderOf(ctx, target.path, func(s *session, name string) error { return s.setModTime(name, modTime) })
	}, errChangeByProxy)
}

// setModTime sets a file's time by MFMT, or else by vsftpd's form of MDTM, which other
// servers take for a question about a missing file.
func (s *session) setModTime(name string, modTime time.Time) error {
	hasMFMT := s.account.quirks.mfmt.Load()
	verb := "MDTM "
	if hasMFMT {
		verb = "MFMT "
	}
	r, err := s.control.ask(verb + modTime.UTC().Format("20060102150405") + " " + name)
	switch {
	case err != nil, r.code/100 == 2:
		return err
	case hasMFMT:
		return s.control.refusal()
	}
	return fault.New(errors.ErrUnsupported, "the server does not set times")
}

// trySetModTime sets an upload's time if the server can. A lost connection shows at the next command.
func (s *session) trySetModTime(name string, modTime time.Time) {
	quirks := &s.account.quirks
	if !modTime.IsZero() && !quirks.noSetTime.Load() {
		quirks.noSetTime.Store(errors.Is(s.setModTime(name, modTime), errors.ErrUnsupported))
	}
}

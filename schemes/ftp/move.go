package ftp

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

func (h *handler) Rename(ctx context.Context, req *schemes.Request, to *uri.URL) error {
	source, sourceErr := locateEntry(req.URL)
	target, targetErr := locateEntry(to)
	if err := cmp.Or(sourceErr, targetErr); err != nil {
		return err
	}
	if source.folder || target.folder {
		return schemes.ErrIsDir
	}
	if name := target.name(); strings.Trim(name, " ") != name { // pure-ftpd writes "_" there
		return fault.Invalid("the new name cannot start or end in a space, for which some FTP servers would choose another")
	}
	m := move{change{pool: &h.pool, req: req}, source.path, target.path}
	return h.route(req, func() error { return m.run(ctx) }, errChangeByProxy)
}

// move is one attempt to rename a caller's file.
type move struct {
	change
	from, to string
}

func (m move) run(ctx context.Context) error {
	source, err := m.search(ctx, m.from)
	if err != nil {
		return err
	}
	if source == aFolder {
		return schemes.ErrIsDir
	}
	if source != unlisted {
		if err := m.prepareFolder(ctx); err != nil {
			return err
		}
	}
	old, err := m.look(ctx, m.to)
	if err != nil {
		return err
	}
	if old == aFolder {
		return fault.New(schemes.ErrIsDir, "the new name is that of a folder")
	}
	var nameRefused bool
	err = m.together(ctx, func(s *session) error {
		err := s.Rename(m.from, m.to)
		nameRefused = s.refusedNewName(err)
		return err
	})
	if nameRefused && source != unlisted {
		err = m.displace(ctx, err)
	}
	if source == aFile {
		return forbidden(err)
	}
	return err
}

// together does work on one session that can name both files.
func (m move) together(ctx context.Context, work func(*session) error) error {
	if sibling(m.from, "") != sibling(m.to, "") {
		return m.pool.run(ctx, m.req, work)
	}
	return m.at(ctx, m.from, func(s *session, _ string) error { return work(s) })
}

// prepareFolder makes the folders that the new name needs.
func (m move) prepareFolder(ctx context.Context) error {
	if sibling(m.from, "") == sibling(m.to, "") {
		return nil
	}
	if err := m.pool.checkTilde(ctx, m.req, m.to); err != nil {
		return err
	}
	err := m.pool.run(ctx, m.req, func(s *session) error {
		_, err := s.enterFolderOf(m.to, true)
		return err
	})
	switch {
	case barsEntry(err):
		return m.pool.run(ctx, m.req, func(s *session) error {
			s.makeFolders(path.Dir(m.to))
			return s.control.err
		})
	case errors.Is(err, fs.ErrNotExist):
		return m.explainNoFolder(ctx, err)
	}
	return err
}

func (m move) explainNoFolder(ctx context.Context, refusal error) error {
	for folder := path.Dir(m.to); strings.Trim(folder, "./") != ""; folder = path.Dir(folder) {
		k, err := m.look(ctx, argument(folder))
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case k == aFile:
			return meaning(schemes.ErrNotDir, refusal)
		default:
			return cmp.Or(err, forbidden(refusal))
		}
	}
	return forbidden(refusal)
}

// displace answers the refusal of the new name by moving aside the file that has it, if any.
func (m move) displace(ctx context.Context, refusal error) error {
	old, err := m.search(ctx, m.to)
	if err != nil || old != aFile {
		return cmp.Or(err, refusal)
	}
	attempt := newAttempt(m.pool.env, m.req)
	aside := sibling(m.to, tempname.New()+".old")
	err = m.together(ctx, func(s *session) error { return attempt.Swap(s, m.from, m.to, aside) })
	return attempt.Finish(ctx, err, cleaner{ctx: ctx, change: m.change}.connect)
}

package ftp

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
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
	m := move{change{&h.pool, req}, source.path, target.path}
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
	err = m.together(ctx, func(s *session, from, to string) error {
		err := s.rename(from, to)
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

// together does work with the names by which one session can ask for both files.
func (m move) together(ctx context.Context, work func(s *session, from, to string) error) error {
	if sibling(m.from, "") == sibling(m.to, "") {
		return m.at(ctx, m.from, func(s *session, from string) error {
			if hasFolder(from) {
				return work(s, m.from, m.to)
			}
			return work(s, from, bareName(path.Base(m.to)))
		})
	}
	return m.pool.run(ctx, m.req, func(s *session) error { return work(s, noHome(m.from), noHome(m.to)) })
}

// noHome keeps a file such as "~ann" from being taken for a home folder.
func noHome(file string) string {
	if hasFolder(file) {
		return file
	}
	return bareName(file)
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
	aside := temporaryName(".old")
	var left bool
	err = m.together(ctx, func(s *session, from, to string) (err error) {
		left, err = s.swap(from, to, sibling(to, aside))
		return err
	})
	if !left {
		return err
	}
	aside = sibling(m.to, aside)
	if m.settle(ctx, aside) {
		return err
	}
	return mislaid(ctx, m.pool.env, m.req, aside, err)
}

// settle puts the old file back or, if it has been replaced, removes it. It goes on
// after the caller has cancelled, and reports whether nothing is left aside.
func (m move) settle(ctx context.Context, aside string) bool {
	ctx, cancel := m.pool.account(m.req).cleanUpContext(ctx)
	defer cancel()
	old, oldErr := m.search(ctx, aside)
	source, sourceErr := m.search(ctx, m.from)
	target, targetErr := m.search(ctx, m.to)
	switch {
	case cmp.Or(oldErr, sourceErr, targetErr) != nil:
		return false
	case old != aFile:
		return target == aFile
	case target == unlisted || target == unseen:
		back := move{m.change, aside, m.to}
		return back.together(ctx, (*session).rename) == nil
	}
	return source != aFile && m.at(ctx, aside, (*session).remove) == nil
}

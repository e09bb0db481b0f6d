package ftp

import (
	"context"
	"errors"
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

func (h *handler) Remove(ctx context.Context, req *schemes.Request) error {
	target, err := parseEntryTarget(req.URL)
	if err != nil {
		return err
	}
	c := change{pool: &h.pool, req: req}
	return h.route(req, func() error { return c.remove(ctx, target) }, errChangeByProxy)
}

func (c change) remove(ctx context.Context, t target) error {
	k, err := c.statOrList(ctx, t.path)
	switch {
	case err != nil:
		return err
	case k == aFile && t.folder:
		return schemes.ErrNotDir
	case k == aFolder || t.folder:
		err = c.removeFolder(ctx, t.path)
	default:
		err = c.inFolderOf(ctx, t.path, func(s *session, name string) error {
			if err := s.checkCondition(name, false, c.req.IfUnchanged); err != nil {
				return err
			}
			return s.mutate(func() error { return s.conn.Delete(name) })
		})
	}
	if !k.exists() || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if now, _ := c.statOrList(ctx, t.path); now == missing { // another client was first
		return err
	}
	return asForbidden(err)
}

// removeFolder removes an empty folder. It lists it first: few servers say why they refuse, and some would remove its content too.
func (c change) removeFolder(ctx context.Context, folder string) error {
	entries, _, err := c.entries(ctx, folder)
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		return fault.New(fs.ErrExist, "the folder is not empty")
	}
	return c.inFolderOf(ctx, folder, func(s *session, name string) error {
		err := s.mutate(func() error { return s.conn.RemoveDir(name) })
		if isRefusal(err) && s.control.last.mentions("not empty") {
			return withKind(fs.ErrExist, err)
		}
		return err
	})
}

func (s *session) remove(name string) error {
	return s.call(func() error { return s.conn.Delete(name) })
}

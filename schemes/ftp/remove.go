package ftp

import (
	"context"
	"errors"
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

func (h *handler) Remove(ctx context.Context, req *schemes.Request) error {
	target, err := locateEntry(req.URL)
	if err != nil {
		return err
	}
	c := change{pool: &h.pool, req: req}
	return h.route(req, func() error { return c.remove(ctx, target) }, errChangeByProxy)
}

func (c change) remove(ctx context.Context, t target) error {
	k, err := c.search(ctx, t.path)
	switch {
	case err != nil:
		return err
	case k == aFile && t.folder:
		return schemes.ErrNotDir
	case k == aFolder || t.folder:
		err = c.removeFolder(ctx, t.path)
	default:
		err = c.at(ctx, t.path, func(s *session, name string) error {
			if err := s.checkCondition(name, false, c.req.IfUnchanged); err != nil {
				return err
			}
			return s.commit(func() error { return s.conn.Delete(name) })
		})
	}
	if wasThere := k == aFile || k == aFolder; !wasThere || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if now, _ := c.search(ctx, t.path); now == unlisted { // another client was first
		return err
	}
	return forbidden(err)
}

// removeFolder looks inside first: few servers say why they refuse, and some would remove it all.
func (c change) removeFolder(ctx context.Context, folder string) error {
	entries, _, err := c.entries(ctx, folder)
	if err != nil {
		return err
	}
	if len(entries) > 0 {
		return fault.New(fs.ErrExist, "the folder is not empty")
	}
	return c.at(ctx, folder, func(s *session, name string) error {
		err := s.commit(func() error { return s.conn.RemoveDir(name) })
		if isRefusal(err) && s.control.last.mentions("not empty") {
			return meaning(fs.ErrExist, err)
		}
		return err
	})
}

func (s *session) remove(name string) error {
	return s.call(func() error { return s.conn.Delete(name) })
}

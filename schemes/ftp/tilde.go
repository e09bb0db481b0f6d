package ftp

import (
	"context"
	"errors"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// checkTilde refuses a name that needs a new folder called "~", since the
// obvious way to remove one removes the home folder. It comes before STOR,
// which on some servers makes folders by itself.
func (p *pool) checkTilde(ctx context.Context, req *schemes.Request, name string) error {
	folder := tildeFolder(name)
	if folder == "" {
		return nil
	}
	return p.run(ctx, req, func(s *session) error {
		err := s.enter(folder)
		switch {
		case errors.Is(err, errors.ErrUnsupported):
			return nil
		case isPermanentRefusal(err):
			return errTilde(name)
		}
		return err
	})
}

// tildeFolder returns name up to its last folder called "~", or "" if it has none.
func tildeFolder(name string) string {
	return name[:strings.LastIndex("/"+name, "/~/")+len("~")]
}

func errTilde(name string) error {
	return fault.Invalid(`this would make a folder named "~"; a path starts in the login folder, so write ftp://HOST%s`, name[len(tildeFolder(name)):])
}

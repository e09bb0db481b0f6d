package ftp

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

// deniesRenaming asks, and renames nothing. A drop box refuses before it looks
// for the file, so it is found out before a file is left there.
func (s *session) deniesRenaming(name string) bool {
	r, err := s.control.ask("RNFR " + name)
	if r.code/100 == 3 {
		s.control.tell("NOOP") // any other command calls the renaming off
	}
	return err == nil && r.forbids("RNFR")
}

// forbids reports a refusal of the command itself, whatever file it names.
func (r reply) forbids(verb string) bool {
	if r.code/100 != 5 || r.saysMissing() {
		return false
	}
	return r.mentions("denied", "not permitted", "not allowed", "privilege") || errors.Is(r.refusal(verb), errors.ErrUnsupported)
}

// replace gives a temporary file its name, which is in the same folder.
func (u *upload) replace(s *session, temporary, name string) error {
	err := s.rename(temporary, name)
	// Another attempt is safer than a swap, which leaves the name without a file for a moment.
	mayPass := fault.IsTransient(err) && !s.control.last.mentions("exist")
	if !u.place.exists || !s.refusedNewName(err) || mayPass {
		return err
	}
	aside := "old-" + path.Base(temporary)
	left, err := s.swap(temporary, name, sibling(name, aside))
	if left {
		return mislaid(s.ctx, u.pool.env, &u.req.Request, sibling(u.place.path, aside), err)
	}
	return err
}

func (s *session) refusedNewName(err error) bool {
	return isRefusal(err) && strings.HasPrefix(s.control.command, "RNTO")
}

// swap moves the old file aside, since IIS will not rename onto one. It reports
// whether that may be left there.
func (s *session) swap(from, to, aside string) (left bool, err error) {
	if err := s.rename(to, aside); err != nil {
		return !isRefusal(err), err
	}
	if err := s.rename(from, to); err != nil {
		return s.rename(aside, to) != nil, err
	}
	return s.remove(aside) != nil, nil
}

// mislaid says where a swap that ended in err has left the old file. It warns too,
// since the error of a call that is cancelled or repeated is not shown.
func mislaid(ctx context.Context, env *schemes.Env, req *schemes.Request, aside string, err error) error {
	aside = hidePassword(aside, req.Credential.Password)
	if err == nil {
		env.Logger.WarnContext(ctx, "the old file could not be removed, and is now "+aside, "url", req.URL.Redacted())
		return nil
	}
	notice := "the old file may now be " + aside
	env.Logger.WarnContext(ctx, notice, "url", req.URL.Redacted())
	return fmt.Errorf("%w; %s", err, notice)
}

func (s *session) rename(from, to string) error {
	return s.commit(func() error { return s.conn.Rename(from, to) })
}

package ftp

import (
	"context"
	"path"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/schemes"
)

// upload does the steps of one attempt to store a file. It is a [replace.Writer].
type upload struct {
	pool    *pool
	account *account
	req     *schemes.UploadRequest
	path    string

	ctx    context.Context
	target remoteFile
	// visited holds the paths that were looked up, and leadsToFile says that SIZE found a file through one of them.
	visited     []string
	leadsToFile bool
	// session is the one that stored the temporary file, and that goes on to rename it.
	session *session
	// name is the target as the latest session names it, and tempName the base name of the temporary file.
	name, tempName string
	// triedFolders says that any missing folders have been made, if they can be.
	triedFolders bool
	// accepted says that the server has accepted a transfer, and stored that it has confirmed one.
	accepted, stored bool
	// privateFolder is the name of a temporary folder beside the target, while there is one.
	privateFolder string
	// lock is held from Commit to the end of any swap, if the request has a condition.
	lock lock
}

func (u *upload) run(ctx context.Context) error {
	u.ctx = ctx
	attempt := newAttempt(u.pool.env, &u.req.Request)
	attempt.Storing, u.lock = u.req, lock{attempt: attempt}
	err := attempt.Upload(u, &u.account.quirks.uploads, u.path, u.req.IfAbsent)
	if s := u.session; s != nil {
		s.control.reporter.reportFailure(err)
		u.lock.removeOwned(s)
		s.release()
		if err != nil && ctx.Err() != nil {
			err = ctx.Err()
		}
	}
	c := cleaner{ctx, change{u.pool, &u.req.Request, u.target.byPath}, u.stored}
	u.lock.release(c)
	if u.privateFolder != "" && err != nil {
		u.cleanUpPrivateFolder(c)
	}
	if u.privateFolder != "" {
		attempt.NoteUnfinished(sibling(u.target.path, u.privateFolder))
	}
	return c.finish(attempt, err)
}

func (u *upload) Rename(from, to string) error { return u.session.Rename(from, to) }
func (u *upload) Remove(file string) error     { return u.session.Remove(file) }

// ForbidsRename returns what Lookup found, which asked in the same round trip as its other commands.
func (u *upload) ForbidsRename(bool) bool { return u.target.noRename }

// TempPaths offers a second name that ends as the target does, since a drop box may take only certain extensions.
func (u *upload) TempPaths() (paths []replace.TempPath) {
	for _, ending := range []string{".part", "-" + path.Base(u.target.path)} {
		name := tempname.New() + ending
		paths = append(paths, replace.TempPath{New: sibling(u.target.path, name), Old: sibling(u.target.path, "old-"+name)})
	}
	return paths
}

// WriteTemp keeps its session for Commit, since another one would have to enter the folder again.
func (u *upload) WriteTemp(temp string) (mayExist bool, err error) {
	u.tempName = path.Base(temp)
	u.session, err = u.pool.begin(u.ctx, &u.req.Request, func(s *session) error {
		return u.send(s, func() error {
			name := sibling(u.name, u.tempName)
			err := u.storeTemporary(s, name)
			unanswered := strings.HasPrefix(s.control.command, "STOR") && s.control.err != nil
			mayExist = mayExist || s.transferred || unanswered
			if err == nil {
				s.trySetModTime(name, u.req.ModTime)
			}
			return err
		})
	})
	if err != nil && u.privateFolder != "" {
		return false, err // cleanUpPrivateFolder removes the file too
	}
	return mayExist, err
}

// Commit checks the request's conditions just before the rename and under the name's lock, since FTP has no conditional commands.
func (u *upload) Commit(temp string) error {
	s := u.session
	u.lock.path = lockFor(u.target.path)
	if err := s.checkCondition(u.name, u.req.IfAbsent, u.req.IfUnchanged, u.lock.take); err != nil {
		return err
	}
	err := s.rename(sibling(u.name, path.Base(temp)), u.name)
	// A retry is safer than a swap, which leaves the name without a file for a moment.
	isWorthRetrying := fault.IsTransient(err) && !s.control.last.mentions("exist")
	isOccupied := u.target.exists && s.refusedNewName(err)
	if isOccupied && !isWorthRetrying {
		return replace.ErrOccupied
	}
	return markRefusal(err)
}

// WriteInPlace first looks in the folder's listing for a file that SIZE may have hidden.
func (u *upload) WriteInPlace(overwrite bool) (replace.Opened, error) {
	if !overwrite && u.state() == replace.Unknown {
		err := u.pool.run(u.ctx, &u.req.Request, func(s *session) error { return s.inspectFolder(&u.target, u.target.path) })
		if err != nil {
			return replace.NotOpened, err
		}
		if u.target.entry.Name != "" {
			return replace.NotOpened, replace.ErrOccupied
		}
	}
	err := u.pool.run(u.ctx, &u.req.Request, func(s *session) error {
		err := u.send(s, func() error { return s.store(u.name, &resetOnFailure{Reader: u.req.Body, session: s}) })
		if err == nil {
			s.trySetModTime(u.name, u.req.ModTime)
			u.applySourceMode(s, u.name)
		}
		return err
	})
	if !u.accepted {
		return replace.NotOpened, err
	}
	return replace.OpenedAny, err
}

// send enters the target's folder, sets u.name, and calls store. It marks a refusal that came before any byte was sent.
func (u *upload) send(s *session, store func() error) error {
	var passive []string
	if !u.account.quirks.pret.Load() { // PRET would need the name
		passive = s.passive("")
	}
	name, err := u.target.enterFolder(s, passive...)
	if err == nil {
		u.name = name
		err = store()
		// Folders that can be entered were made on the way. None is made for a symlink's target.
		mayLackFolders := u.target.byPath && !u.target.viaSymlink && !u.triedFolders
		wasRefused := isRefusal(err) && !s.transferred
		if wasRefused && mayLackFolders && s.makeFolders(path.Dir(u.name)) {
			err = store()
		}
	}
	u.stored = u.stored || s.stored
	u.triedFolders = u.triedFolders || isRefusal(err)
	u.accepted = u.accepted || s.transferred
	switch {
	case s.transferred || !isPermanentRefusal(err):
		return err
	case tildeFolder(u.name) != "" && strings.Contains(strings.ToLower(err.Error()), "no such"):
		return errTilde(u.name) // pure-ftpd knows "~" in CWD alone
	}
	return markRefusal(err)
}

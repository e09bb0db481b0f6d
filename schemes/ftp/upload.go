package ftp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/schemes"
)

// cleanUpPatience bounds the removal of a failed upload, which goes on after
// the caller has cancelled. The time for a new login is added to it.
const cleanUpPatience = 2 * time.Second

const (
	cannotReplace = "the file that is there cannot be replaced safely; remove it first, or use another name"
	mayOverwrite  = "stored in place: the server allows no safer way, and does not say whether it had a file of that name"
)

// upload is one attempt to store a file. It takes the safest way that the server
// allows: under a temporary name, under one that ends as the file's own does,
// or, with no file to lose, under its own name.
type upload struct {
	pool    *pool
	account *account
	req     *schemes.UploadRequest
	path    string

	place place
	// triedFolders says that any missing folders have been made, if they can be.
	triedFolders bool
	// accepted says that the server has taken a file, so there is no other way left.
	accepted bool
	// stored says that it has confirmed one, too.
	stored bool
	// privateFolder is the name of a temporary folder beside the place, while there is one.
	privateFolder string
}

// errDeclined marks a way that the server refused before any byte was sent.
var errDeclined = errors.New("declined")

func (u *upload) run(ctx context.Context) (err error) {
	if u.place, err = u.findPlace(ctx, u.path); err != nil {
		return err
	}
	if u.req.IfAbsent && u.hasOldFile() {
		return fault.ErrTaken
	}
	if u.place.noRename || u.account.quirks.noRename.has(u.folder()) && !u.hasOldFile() {
		return u.inPlace(ctx, nil)
	}
	for _, ending := range []string{".part", "-" + path.Base(u.place.path)} {
		if err = u.byRenaming(ctx, temporaryName(ending)); !errors.Is(err, errDeclined) {
			return err
		}
	}
	return u.inPlace(ctx, err)
}

func temporaryName(ending string) string { return tempname.New() + ending }

func (u *upload) folder() string { return sibling(u.place.path, "") }

// hasOldFile does not count what an earlier attempt has left.
func (u *upload) hasOldFile() bool {
	return u.place.exists && !u.account.quirks.unfinished.has(u.place.path)
}

func (u *upload) byRenaming(ctx context.Context, temporary string) error {
	var left, sent bool
	err := u.pool.run(ctx, &u.req.Request, func(s *session) error {
		name, err := u.send(s, func(name string) error {
			err := u.storeTemporary(s, sibling(name, temporary))
			unanswered := strings.HasPrefix(s.control.command, "STOR") && s.control.err != nil
			left = left || s.transferred || unanswered
			return err
		})
		sent = err == nil
		if !sent {
			return err
		}
		s.dateUpload(sibling(name, temporary), u.req.ModTime)
		if err := s.checkCondition(name, u.req.IfAbsent, u.req.IfUnchanged); err != nil {
			return err
		}
		return u.replace(s, sibling(name, temporary), name)
	})
	if sent && isFirmRefusal(err) {
		err = u.explainRename(err)
	}
	switch {
	case err != nil && u.privateFolder != "":
		return u.cleanUpPrivateFolder(ctx, temporary, err)
	case err != nil && left:
		return u.cleanUp(ctx, sibling(u.place.path, temporary), err)
	case u.privateFolder != "":
		u.pool.env.Logger.WarnContext(ctx, "a temporary folder could not be removed", "url", u.req.URL.Redacted(), "name", u.privateFolder)
	}
	return err
}

func (u *upload) explainRename(refusal error) error {
	if u.hasOldFile() {
		return fmt.Errorf("%w, so %s", refusal, cannotReplace)
	}
	// With no file to lose, the next attempt does without.
	u.account.quirks.noRename.add(u.folder())
	return &schemes.TransientError{Err: fault.Mark(fs.ErrPermission, refusal)}
}

// inPlace stores the file under its own name. The cause is the server's refusal
// of a temporary name, if any.
func (u *upload) inPlace(ctx context.Context, cause error) error {
	quirks := &u.account.quirks
	sure := u.place.exists || u.place.vacant && !quirks.hidesFiles.Load()
	if !sure {
		if err := u.searchFolder(ctx); err != nil {
			return err
		}
	}
	switch {
	case u.hasOldFile() && cause != nil:
		return fmt.Errorf("%w, so %s", cause, cannotReplace)
	case u.hasOldFile():
		return fault.Mark(errDeclined, &schemes.StatusError{Kind: fs.ErrPermission, Message: "the server forbids renaming, so " + cannotReplace})
	}
	err := u.pool.run(ctx, &u.req.Request, func(s *session) error {
		name, err := u.send(s, func(name string) error { return s.store(name, &allOrReset{Reader: u.req.Body, session: s}) })
		if err == nil {
			s.dateUpload(name, u.req.ModTime)
			u.restrict(s, name)
		}
		return err
	})
	if u.accepted && !sure {
		u.pool.env.Logger.WarnContext(ctx, mayOverwrite, "url", u.req.URL.Redacted())
	}
	switch {
	case err == nil:
		quirks.unfinished.remove(u.place.path)
	case !u.accepted && errors.Is(err, errDeclined):
		quirks.noRename.remove(u.folder()) // it was the name that the server refused
	case u.accepted && sure:
		quirks.unfinished.add(u.place.path)
		return u.cleanUp(ctx, u.place.path, err)
	case u.accepted:
		// A server that stores only whole files still has the old one.
		quirks.unfinished.add(u.place.path)
		return leftBehind(ctx, u.pool.env, &u.req.Request, u.place.path, err)
	}
	return err
}

// searchFolder looks for a file that SIZE does not tell of.
func (u *upload) searchFolder(ctx context.Context) error {
	return u.pool.run(ctx, &u.req.Request, func(s *session) error {
		err := s.inspectFolder(&u.place, u.place.path)
		u.place.exists = u.place.entry.Name != ""
		return err
	})
}

// send runs store with the name by which the session knows the place, and returns that name.
func (u *upload) send(s *session, store func(name string) error) (string, error) {
	s.stored = false
	name, err := u.sendMakingFolders(s, store)
	u.stored = u.stored || s.stored
	u.triedFolders = u.triedFolders || isRefusal(err)
	u.accepted = u.accepted || s.transferred
	switch {
	case s.transferred || !isFirmRefusal(err):
		return name, err
	case tildeFolder(name) != "" && strings.Contains(strings.ToLower(err.Error()), "no such"):
		return name, errTilde(name) // pure-ftpd knows "~" in CWD alone
	}
	return name, fault.Mark(errDeclined, err)
}

// sendMakingFolders makes those that could not be entered, unless a link led there.
func (u *upload) sendMakingFolders(s *session, store func(name string) error) (string, error) {
	mayMakeFolders := u.place.byPath && !u.place.linked && !u.triedFolders
	name, err := u.place.nameFor(s)
	if err != nil {
		return "", err
	}
	err = store(name)
	if isRefusal(err) && !s.transferred && mayMakeFolders && s.makeFolders(path.Dir(name)) {
		err = store(name)
	}
	return name, err
}

// cleanUp removes what an upload that failed with err has stored, or else names it.
func (u *upload) cleanUp(ctx context.Context, file string, err error) error {
	ctx, cancel := u.account.cleanUpContext(ctx)
	defer cancel()
	var gone bool
	_ = u.pool.run(ctx, &u.req.Request, func(s *session) error {
		name, err := u.place.nameFor(s)
		if err != nil {
			return err
		}
		if file != u.place.path {
			name = sibling(name, path.Base(file))
		}
		err = s.remove(name)
		// Some servers call a file missing when they will not remove it.
		gone = err == nil || !u.stored && isRefusal(err) && s.control.last.saysMissing()
		return err
	})
	if !gone {
		return leftBehind(ctx, u.pool.env, &u.req.Request, file, err)
	}
	u.account.quirks.unfinished.remove(file)
	return err
}

func (a *account) cleanUpContext(caller context.Context) (context.Context, context.CancelFunc) {
	patience := cleanUpPatience + 2*time.Duration(a.loginTime.Load())
	return context.WithTimeout(context.WithoutCancel(caller), patience)
}

// leftBehind warns too, since the error of a call that is cancelled or repeated is not shown.
func leftBehind(ctx context.Context, env *schemes.Env, req *schemes.Request, file string, err error) error {
	notice := "an unfinished upload may be left on the server as " + hidePassword(file, req.Credential.Password)
	env.Logger.WarnContext(ctx, notice, "url", req.URL.Redacted())
	return fmt.Errorf("%w; %s", err, notice)
}

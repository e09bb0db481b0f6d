package sftp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/schemes"
)

// upload is one attempt to store a file.
type upload struct {
	*session
	ctx     context.Context
	request *schemes.UploadRequest
	target  target
	// temporary is the file's name until it is whole.
	temporary string
	traces    traces
}

// Upload stores the file under a temporary name, and renames it. Where a drop box
// forbids that, a new file is stored under its own name, and an old one is left alone.
func (h *handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	u := &upload{ctx: ctx, request: req}
	unique := tempname.Hidden()
	err := h.pool.run(ctx, &req.Request, func(s *session, name string) (err error) {
		u.session = s
		u.target, err = s.findTarget(name)
		if err != nil {
			return err
		}
		u.temporary = beside(u.target.name, unique)
		return u.send()
	})
	left := h.pool.cleanUp(ctx, &req.Request, u.traces)
	if left.unfinished != "" && left.unfinished == u.target.name {
		h.pool.lessons.learn(u.partLesson())
	}
	return h.pool.admit(ctx, &req.Request, left, err)
}

func (u *upload) send() error {
	if err := u.checkTilde(u.target.name); err != nil {
		return err
	}
	if u.pool.lessons.forget(u.partLesson()) {
		return u.overwritePart()
	}
	if err := u.checkCondition(); err != nil {
		return err
	}
	forbidden := u.forbidsRenaming()
	if forbidden && u.target.old == nil {
		return u.sendDirectly()
	}
	if forbidden && errors.Is(u.remove(u.temporary), fs.ErrPermission) { // to try would leave a copy for good
		return cannotReplace("a renaming", fs.ErrPermission)
	}
	u.traces.unfinished = u.temporary // the reply may never come
	file, err := u.create(u.temporary, u.creationMode(), true)
	if isRefusal(err) {
		u.traces.unfinished = ""
		return u.doWithoutTemporary(err)
	}
	if err != nil {
		return err
	}
	u.touched = true
	if err := u.store(file, u.target.old); err != nil {
		return err
	}
	return u.putInPlace()
}

// doWithoutTemporary serves a drop box that takes only certain names.
func (u *upload) doWithoutTemporary(refusal error) error {
	if u.target.old != nil {
		return cannotReplace("a temporary file beside it", refusal)
	}
	return u.sendDirectly()
}

func (u *upload) sendDirectly() error {
	file, err := u.create(u.target.name, u.creationMode(), false)
	if isRefusal(err) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		_, err = explain(err)
		return reject(err, err.Error()+"; the file may exist already, and the server allows no temporary name by which to replace it")
	}
	if err != nil {
		return err
	}
	if u.target.hidden {
		u.pool.env.Logger.WarnContext(u.ctx, u.request.URL.Redacted()+": the server allows no temporary name and hides its files, so any old one may be overwritten in place")
	}
	return u.storeInPlace(file)
}

// overwritePart mends what an earlier attempt could not remove.
func (u *upload) overwritePart() error {
	u.touched, u.traces.unfinished = true, u.target.name
	file, err := u.openFile(u.target.name, anyFile, u.creationMode())
	if err != nil {
		return err
	}
	return u.storeInPlace(file)
}

func (u *upload) storeInPlace(file *sftp.File) error {
	u.touched, u.traces.unfinished = true, u.target.name
	err := u.store(file, nil)
	if err == nil {
		u.traces.unfinished = ""
	}
	return err
}

func (u *upload) partLesson() lesson { return lesson{u.account, isOwnPart, u.target.name} }

func (u *upload) renamingLesson() lesson {
	return lesson{u.account, refusesRenaming, beside(u.target.name, "")}
}

// forbidsRenaming asks to rename a file that does not exist. That leaves nothing
// behind and spends no byte of a source that can be read only once.
func (u *upload) forbidsRenaming() bool {
	if u.pool.lessons.knows(u.renamingLesson()) {
		return true
	}
	if u.renames {
		return false
	}
	err := u.rename(u.temporary, u.temporary+".new")
	return isUnsupported(err) || errors.Is(err, fs.ErrPermission) && !u.deniesOnlyTheMissing()
}

// deniesOnlyTheMissing reports a server that describes what exists, and denies
// whatever is asked of the rest. Its denial says nothing of a real file.
func (u *upload) deniesOnlyTheMissing() bool {
	if _, err := u.lookUp(u.temporary); !errors.Is(err, fs.ErrPermission) {
		return false
	}
	folder, _ := u.client.Stat(beside(u.temporary, "."))
	return folder != nil || u.target.old != nil
}

// checkCondition applies the request's condition to the file that was last seen at the target.
func (u *upload) checkCondition() error {
	if u.target.old == nil {
		return nil
	}
	return checkCondition(u.request.IfAbsent, u.request.IfUnchanged, u.target.old)
}

func checkCondition(ifAbsent bool, ifUnchanged *schemes.Info, stat fs.FileInfo) error {
	now := describe(stat)
	if claimsEmpty(stat) {
		now.Size = -1
	}
	if err := version.CheckCondition(ifAbsent, ifUnchanged, now); err != nil {
		return reject(err, err.Error())
	}
	return nil
}

// renameIfAllowed renames the temporary file, unless the request's condition no longer holds. Plain SFTP's
// renaming replaces no file, but some servers' does, so it also looks first.
func (u *upload) renameIfAllowed() (done bool, err error) {
	if !u.request.IfAbsent && u.request.IfUnchanged == nil {
		return false, nil
	}
	u.findsFileInTheWay()
	if err := u.checkCondition(); err != nil || !u.request.IfAbsent {
		return false, err
	}
	err = u.client.Rename(u.temporary, u.target.name)
	switch {
	case !isRefusal(err):
		return err == nil, err
	case u.findsFileInTheWay():
		return false, reject(fault.ErrTaken, fault.ErrTaken.Error())
	}
	return false, nil // OpenSSH does it by a hard link, which the disk may lack
}

func (u *upload) putInPlace() error {
	done, err := u.renameIfAllowed()
	if err != nil {
		return err
	}
	if !done {
		err = u.rename(u.temporary, u.target.name)
	}
	if isRefusal(err) && u.findsFileInTheWay() {
		err = u.swap(u.temporary, u.target.name, u.temporary+".old", &u.traces)
	}
	switch {
	case err == nil:
		u.renames, u.traces.unfinished = true, ""
		return nil
	case !isRefusal(err):
		return err
	case u.target.old != nil:
		return cannotReplace("a renaming", err)
	}
	// With no file to lose, the next attempt does without.
	u.pool.lessons.learn(u.renamingLesson())
	u.refusals.report(err)
	_, err = explain(err)
	return &schemes.TransientError{Err: errors.New("the server refused to rename the upload: " + err.Error())}
}

// findsFileInTheWay looks again, since another upload may have taken the name. What
// is hidden must read as a file, so that no folder is ever moved aside.
func (u *upload) findsFileInTheWay() bool {
	now, err := u.findTarget(u.target.name)
	if err != nil || now.name != u.target.name {
		return false
	}
	u.target = now
	return now.old != nil || now.hidden && u.readsAsFile(now.name)
}

func cannotReplace(what string, refusal error) error {
	_, refusal = explain(refusal)
	return reject(refusal, fmt.Sprintf("the file exists, and cannot be replaced safely, since the server refuses %s (%v); remove it first, or choose another name", what, refusal))
}

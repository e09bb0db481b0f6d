package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/schemes"
)

// upload does the steps of one attempt to store a file. It is a [replace.Writer].
type upload struct {
	*session
	ctx     context.Context
	request *schemes.UploadRequest
	target  target
	// tempName is the file's base name until it is whole.
	tempName string
	// usedTemp says that the file was written under that name.
	usedTemp bool
	// offset is how many bytes an earlier attempt has left in the file.
	offset int64
	// copyInto, if not nil, has the server fill the file, and the request has no body.
	copyInto func(*sftp.File) error
}

// Upload stores the file under a temporary name, and renames it. Where a drop box
// forbids that, a new file is stored under its own name, and an old one is left alone.
func (h *handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	u := &upload{ctx: ctx, request: req}
	size := req.Size
	if size < 0 {
		size = largeFile
	}
	return h.attempt(ctx, &req.Request, size, func(a *replace.Attempt, s *session, name string) error {
		u.use(s)
		a.Storing = req
		err := a.Upload(u, &h.uploads, name, req.IfAbsent)
		if err == nil && u.usedTemp {
			s.conn.renames.Store(true)
		}
		return err
	})
}

// use starts the upload on a session. Each gets a new temporary name, since one that was cut may have left a file.
func (u *upload) use(s *session) { u.session, u.tempName = s, tempname.Hidden() }

func (u *upload) Lookup(name string) (state replace.State, next string, err error) {
	if u.target, err = u.findTarget(name); err != nil {
		return replace.Unknown, "", err
	}
	switch {
	case u.target.isSymlink:
		next, err = u.client.ReadLink(name)
		if !path.IsAbs(next) {
			next = beside(name, cmp.Or(next, "."))
		}
		return replace.Exists, next, err
	case u.target.old != nil:
		if err := checkCondition(false, u.request.IfUnchanged, u.target.old); err != nil && !u.request.IfAbsent {
			return replace.Exists, "", err
		}
		state = replace.Exists
	case !u.target.hidden:
		state = replace.Missing
	}
	return state, "", u.checkTilde(name)
}

func (u *upload) tempPath() string { return beside(u.target.name, u.tempName) }

func (u *upload) TempPaths() []replace.TempPath {
	return []replace.TempPath{{New: u.tempPath(), Old: u.tempPath() + ".old"}}
}

// ForbidsRename probes the server. If there is an old file, a rename is tried anyway, unless the temporary file could not be removed afterwards.
func (u *upload) ForbidsRename(refusedBefore bool) bool {
	if !refusedBefore && !u.deniesRenaming() {
		return false
	}
	return u.target.old == nil || errors.Is(u.remove(u.tempPath()), fs.ErrPermission)
}

// deniesRenaming probes with a file that does not exist. That leaves nothing
// behind and reads no byte of a source that can be read only once.
func (u *upload) deniesRenaming() bool {
	if u.conn.renames.Load() {
		return false
	}
	err := u.rename(u.tempPath(), u.tempPath()+".new")
	if errors.Is(err, fs.ErrPermission) {
		return !u.deniesMissingFiles()
	}
	return isUnsupported(err)
}

// deniesMissingFiles reports a server that answers "permission denied" for any missing
// file, but describes those that exist. Its denial of the probe says nothing about a real file.
func (u *upload) deniesMissingFiles() bool {
	if _, err := u.lstatWithFallback(u.tempPath()); !errors.Is(err, fs.ErrPermission) {
		return false
	}
	folder, _ := u.client.Stat(beside(u.tempPath(), "."))
	return folder != nil || u.target.old != nil
}

func (u *upload) WriteTemp(temp string) (mayExist bool, err error) {
	file, err := u.create(temp, u.creationMode(), true)
	if err != nil {
		return !isRefusal(err) && !u.lacksHandle.Load(), markRefusal(err)
	}
	u.changedServer, u.usedTemp = true, true
	return true, u.store(file, u.target.old)
}

func (u *upload) WriteInPlace(overwrite bool) (replace.Opened, error) {
	if overwrite { // the file is an earlier attempt's, so it may be removed whatever happens
		u.changedServer = true
		file, err := u.openFile(u.target.name, anyFile, u.creationMode())
		if err == nil {
			err = u.store(file, nil)
		}
		return replace.OpenedNew, err
	}
	file, err := u.create(u.target.name, u.creationMode(), false)
	if isRefusalToAnswer(err) && !errors.Is(err, fs.ErrPermission) {
		return replace.NotOpened, fmt.Errorf("%w; the file may exist already, and the server allows no temporary name by which to replace it", markRefusal(err))
	}
	if err != nil {
		return replace.NotOpened, markRefusal(err)
	}
	u.changedServer = true
	return replace.OpenedNew, u.store(file, nil)
}

func checkCondition(ifAbsent bool, ifUnchanged *schemes.Info, stat fs.FileInfo) error {
	now := describe(stat)
	if hasZeroSize(stat) {
		now.Size = -1
	}
	return version.CheckCondition(ifAbsent, ifUnchanged, now)
}

// Commit looks at the target again if the request has a condition. Plain SFTP's rename replaces no file, but some servers' does.
func (u *upload) Commit(temp string) error {
	hadOld := u.target.old != nil
	isConditional := u.request.IfAbsent || u.request.IfUnchanged != nil
	isOccupied := isConditional && u.recheckTarget()
	if isOccupied && u.target.old != nil {
		if err := checkCondition(u.request.IfAbsent, u.request.IfUnchanged, u.target.old); err != nil {
			return err
		}
	}
	if u.request.IfAbsent {
		if err := u.client.Rename(temp, u.target.name); !isRefusal(err) {
			return err
		}
		if u.recheckTarget() {
			return replace.ErrOccupied
		}
		// OpenSSH does that rename by a hard link, which the disk may lack.
	}
	switch err := u.rename(temp, u.target.name); {
	case !isRefusal(err):
		return err
	case u.recheckTarget():
		return replace.ErrOccupied
	case hadOld && u.target.old == nil: // another upload may be in the middle of a swap
		return &schemes.TransientError{Err: markRefusal(err)}
	default:
		return markRefusal(err)
	}
}

// recheckTarget looks at the target again, since another upload may have taken the name, and reports whether
// a file is there. If the server will not say, it must be readable as a file, so that no folder is ever moved aside.
func (u *upload) recheckTarget() bool {
	now, err := u.findTarget(u.target.name)
	if err != nil || now.isSymlink {
		return false
	}
	u.target = now
	if now.hidden {
		return u.readsAsFile(now.name)
	}
	return now.old != nil
}

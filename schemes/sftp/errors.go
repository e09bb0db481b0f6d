package sftp

import (
	"errors"
	"io/fs"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/schemes"
)

// errRejected marks an error that this package raises itself, and not the server. The session can still be used.
var errRejected = errors.New("rejected")

// reject returns an error of the given kind, marked with errRejected.
func reject(kind error, message string) error {
	return fault.Mark(errRejected, fault.New(kind, "%s", message))
}

// isRefusal reports whether err is a failing reply from the server, and not the loss of the connection.
func isRefusal(err error) bool {
	_, status := errors.AsType[*sftp.StatusError](err)
	return status || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// isLost reports whether a request failed without an answer from the server.
func isLost(err error) bool { return err != nil && !isRefusal(err) }

func isUnsupported(err error) bool {
	status, ok := errors.AsType[*sftp.StatusError](err)
	return ok && status.FxCode() == sftp.ErrSSHFxOpUnsupported
}

// explain converts an error of pkg/sftp for the caller, and reports whether the connection is lost.
func explain(err error) (lost bool, _ error) {
	_, status := errors.AsType[*sftp.StatusError](err)
	_, transient := errors.AsType[*schemes.TransientError](err)
	isOwn := fault.IsAny(err, errRejected, errors.ErrUnsupported, schemes.ErrIsDir, schemes.ErrNotDir, schemes.ErrChanged)
	isFromReplace := fault.IsAny(err, replace.ErrRefused, replace.ErrSymlinkLoop, replace.ErrStreamInPlace, fault.ErrTaken, schemes.ErrCannotResume)
	switch {
	case err == nil, isOwn, isFromReplace:
		return false, err
	case errors.Is(err, fs.ErrNotExist):
		return false, &schemes.StatusError{Message: "no such file or folder", Kind: fs.ErrNotExist}
	case errors.Is(err, fs.ErrPermission):
		return false, &schemes.StatusError{Message: "permission denied", Kind: fs.ErrPermission}
	case status:
		return false, &schemes.StatusError{Message: err.Error()}
	case transient, errors.Is(err, schemes.ErrTooLarge):
		return true, err
	}
	// It must not wrap io.EOF, which would read as a clean end.
	return true, &schemes.TransientError{Err: errors.New("the connection was lost: " + err.Error())}
}

package sftp

import (
	"errors"
	"io/fs"

	"github.com/pkg/sftp"

	"github.com/fetch/fetch/schemes"
)

// rejection is an error that this package raises itself, and not the server. The session can still be used.
type rejection struct {
	kind    error
	message string
}

func reject(kind error, message string) error { return &rejection{kind, message} }

func (r *rejection) Error() string { return r.message }

func (r *rejection) Unwrap() error { return r.kind }

// isRefusal reports whether err is a failing reply from the server, and not the loss of the connection.
func isRefusal(err error) bool {
	_, status := errors.AsType[*sftp.StatusError](err)
	return status || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

func isUnsupported(err error) bool {
	status, ok := errors.AsType[*sftp.StatusError](err)
	return ok && status.FxCode() == sftp.ErrSSHFxOpUnsupported
}

// explain converts an error of pkg/sftp for the caller, and reports whether the connection is lost.
func explain(err error) (lost bool, _ error) {
	_, status := errors.AsType[*sftp.StatusError](err)
	_, transient := errors.AsType[*schemes.TransientError](err)
	_, rejected := errors.AsType[*rejection](err)
	switch {
	case err == nil, rejected, errors.Is(err, errors.ErrUnsupported):
		return false, err
	case errors.Is(err, schemes.ErrIsDir), errors.Is(err, schemes.ErrNotDir), errors.Is(err, schemes.ErrChanged):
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

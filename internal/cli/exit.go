package cli

import (
	"context"
	"errors"
	"io/fs"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const (
	exitOther = iota + 1
	exitUsage
	exitLocal
	exitNetwork
	exitTLS
	exitPermission
	exitRefused
	exitServer
	exitNotFound
	exitIntegrity
	exitInterrupted = 130
)

var exitDescriptions = [exitInterrupted + 1]string{
	exitOther: "other", exitUsage: "a bad URL or line", exitLocal: "local I/O", exitNetwork: "network failure", exitTLS: "TLS or a host key",
	exitPermission: "login or permission", exitRefused: "refused by a rule", exitServer: "server error", exitNotFound: "not found",
	exitIntegrity: "integrity", exitInterrupted: "interrupted",
}

// usage returns an error that exits with exitUsage.
func usage(format string, args ...any) error { return fault.Invalid(format, args...) }

// exitCode returns the exit code for err. It tries the kinds in order, since an error can be of
// several: a local folder that may not be written to is exitLocal, not exitPermission.
func exitCode(err error) int {
	for _, kind := range []struct {
		err  error
		code int
	}{
		{context.Canceled, exitInterrupted},
		{fetch.ErrLocal, exitLocal},
		{fetch.ErrChecksum, exitIntegrity},
		{fetch.ErrBlocked, exitRefused},
		{fetch.ErrTooLarge, exitRefused},
		{fs.ErrExist, exitRefused},
		{fetch.ErrTLS, exitTLS},
		{fetch.ErrNetwork, exitNetwork},
		{context.DeadlineExceeded, exitNetwork},
		{fetch.ErrChanged, exitIntegrity},
		{fs.ErrInvalid, exitUsage},
		{fetch.ErrUnknownScheme, exitUsage},
		{fetch.ErrIsDir, exitUsage},
		{fetch.ErrNotDir, exitUsage},
		{fs.ErrPermission, exitPermission},
		{fs.ErrNotExist, exitNotFound},
	} {
		if errors.Is(err, kind.err) {
			return kind.code
		}
	}
	if _, ok := errors.AsType[*schemes.StatusError](err); ok {
		return exitServer
	}
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		return exitLocal
	}
	return exitOther
}

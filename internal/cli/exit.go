package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"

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

func usage(format string, args ...any) error { return fault.Invalid(format, args...) }

// exitCode tries the kinds in order, since an error can be of several: a local
// folder that may not be written to is exitLocal, not exitPermission.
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

// explain adds what to try, where that is a matter of flags.
func (a *app) explain(err error) error {
	status, _ := errors.AsType[*schemes.StatusError](err)
	call, _ := errors.AsType[*fetch.Error](err)
	_, unknownAuthority := errors.AsType[x509.UnknownAuthorityError](err)
	var hint string
	switch {
	case errors.Is(err, context.DeadlineExceeded) && a.flags.maxTime > 0:
		hint = "--max-time allows " + a.flags.maxTime.String()
	case errors.Is(err, fault.AcceptPage):
		hint = "if the page is what you want, use --accept-html"
	case unknownAuthority:
		hint = "name its authority with --cacert FILE"
	case errors.Is(err, fetch.ErrIsDir) && call != nil && call.Op == "download":
		hint = "use -r to fetch all of it, or fetch ls to list it"
	case errors.Is(err, fetch.ErrIsDir) && call != nil && call.Op == "upload":
		hint = "add the file's name to the URL"
	case status != nil && errors.Is(err, fs.ErrPermission) && (status.Code == http.StatusUnauthorized || status.Code == 530):
		hint = "check the login, which -u or ~/.netrc can give"
	default:
		return err
	}
	return fmt.Errorf("%w; %s", err, hint)
}

// Package health keeps what the transfers of one batch find out about their
// servers, so that a dead host or a wrong password is found out once.
//
// It assumes that the errors it is given hold no secret, since it shows them to other transfers.
package health

import (
	"errors"
	"io/fs"
	"net/http"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/recent"
	"github.com/fetch/fetch/schemes"
)

// ErrNotTried marks the error of an exchange that an earlier one's failure ruled out.
var ErrNotTried = errors.New("not tried")

// Tracker is safe for concurrent use. The zero value is empty, and nil keeps nothing.
type Tracker struct {
	hosts  recent.Map[string, *Host]
	logins recent.Map[Account, *Login]
}

// Host returns the page of an origin.
func (b *Tracker) Host(origin string) *Host {
	if b == nil {
		return new(Host)
	}
	return b.hosts.Ensure(origin, func() *Host { return new(Host) })
}

// Login returns the page of an account.
func (b *Tracker) Login(account Account) *Login {
	if b == nil {
		return &Login{works: true}
	}
	return b.logins.Ensure(account, func() *Login { return newLogin(account) })
}

// IsOutage reports the failure of a request to which no working server replied.
func IsOutage(err error) bool {
	const ftpClosing = 421
	status, ok := errors.AsType[*schemes.StatusError](err)
	if ok {
		return slices.Contains([]int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout, ftpClosing}, status.Code)
	}
	return fault.IsNetwork(err)
}

// isReply reports an outcome that only a working server can have caused.
func isReply(err error) bool {
	_, refused := errors.AsType[*schemes.StatusError](err)
	_, redirected := errors.AsType[*schemes.RedirectError](err)
	aboutPath := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, schemes.ErrIsDir) || errors.Is(err, schemes.ErrNotDir)
	return err == nil || redirected || aboutPath || refused && !IsOutage(err)
}

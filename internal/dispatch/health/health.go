// Package health shares among the transfers of one batch which hosts are down and which
// logins are wrong, so that each is discovered only once.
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

// Tracker holds the health of hosts and logins. It is safe for concurrent use. The zero value is empty, and nil keeps nothing.
type Tracker struct {
	hosts  recent.Map[string, *Host]
	logins recent.Map[Account, *Login]
}

// Host returns the state of an origin.
func (t *Tracker) Host(origin string) *Host {
	if t == nil {
		return new(Host)
	}
	return t.hosts.Ensure(origin, func() *Host { return new(Host) })
}

// Login returns the state of an account.
func (t *Tracker) Login(account Account) *Login {
	if t == nil {
		return &Login{works: true}
	}
	return t.logins.Ensure(account, func() *Login { return newLogin(account) })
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
	isRefusal := fault.Has[*schemes.StatusError](err) && !IsOutage(err)
	isAboutFile := fault.IsAny(err, fs.ErrNotExist, fs.ErrPermission, schemes.ErrIsDir, schemes.ErrNotDir)
	return err == nil || isRefusal || isAboutFile || fault.Has[*schemes.RedirectError](err)
}

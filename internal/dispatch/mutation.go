package dispatch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/schemes"
)

// mutation is a removal or a rename. Unlike a read, it is not safe to repeat blindly: if
// only the reply was lost, the name is now free, or another file's. So each attempt
// begins with a Stat.
type mutation struct {
	// verb is for messages, as in "removed".
	verb  string
	apply func(ctx context.Context, req *schemes.Request) error
	// ifUnchanged is as in [schemes.Request].
	ifUnchanged *schemes.Info

	// mayHaveApplied says that an attempt which failed may have taken effect.
	mayHaveApplied bool
	// before is the state of the file ahead of that attempt.
	before fileState
}

// fileState is what a Stat showed under a name. It is zero if the handler cannot say.
type fileState struct {
	found, missing bool
	size, modTime  int64
	version        string
}

// attempt is the [operation] that applies the mutation, unless the file is no longer the one that was meant.
func (m *mutation) attempt(ctx context.Context, handler schemes.Handler, req *schemes.Request, _ *Exchange) error {
	req.Retry = func(error) (time.Duration, bool) { return 0, false } // the handler's own retry would skip the Stat
	now, info, err := statBeforeMutation(ctx, handler, req)
	differsFromBefore := m.before != fileState{} && now != m.before
	switch {
	case err != nil:
		return err
	case now.found && version.CheckCondition(false, m.ifUnchanged, info) != nil:
		return fault.ErrReplaced
	case !m.mayHaveApplied:
		m.before = now
	case now.missing && m.before.found:
		return fs.ErrNotExist
	case now.found && differsFromBefore:
		return fault.New(schemes.ErrChanged, "another file has the name now, and is left alone")
	}
	req.Alive()
	req.IfUnchanged = m.ifUnchanged
	err = m.apply(ctx, req)
	if fault.Has[*schemes.RedirectError](err) {
		return fault.New(fault.ErrBlocked, "refused to follow a redirect: only the caller chooses what is %s", m.verb)
	}
	replyLost := fault.IsTransient(err) && !fault.IsBusy(err) && !errors.Is(err, fault.ErrUnreachable)
	interrupted := err != nil && ctx.Err() != nil
	if replyLost || interrupted {
		m.mayHaveApplied = true
	}
	return err
}

// statBeforeMutation returns the state of the file. A permanent refusal is no
// error here, since a login may be allowed to change a file that it cannot describe.
func statBeforeMutation(ctx context.Context, handler schemes.Handler, req *schemes.Request) (fileState, schemes.Info, error) {
	stater, ok := handler.(schemes.Stater)
	if !ok {
		return fileState{}, schemes.Info{}, nil
	}
	info, err := stater.Stat(ctx, req)
	switch {
	case err == nil:
		return fileState{found: true, size: max(info.Size, -1), modTime: info.ModTime.UnixNano(), version: info.Version}, info, nil
	case ctx.Err() != nil, fault.IsNetwork(err), fault.IsTLS(err), fault.IsTransient(err), errors.Is(err, schemes.ErrLogin):
		return fileState{}, info, err
	}
	return fileState{missing: errors.Is(err, fs.ErrNotExist)}, info, nil
}

// mayHaveCaused reports that err says "not found", and that an earlier attempt may be why.
func (m *mutation) mayHaveCaused(err error) bool {
	return m.mayHaveApplied && !m.before.missing && errors.Is(err, fs.ErrNotExist)
}

// explain adds to err that the mutation may have taken effect, if that is so.
func (m *mutation) explain(err error) error {
	isCertain := err == nil || !m.mayHaveApplied || errors.Is(err, fs.ErrNotExist)
	if isCertain {
		return err
	}
	return fmt.Errorf("%w; the file may have been %s all the same", err, m.verb)
}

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

// change is a removal or a renaming. Unlike a read, it is not safe to repeat blindly: if
// only the reply was lost, the name is now vacant, or another file's. So each
// attempt looks first.
type change struct {
	// done is the verb for messages, such as "removed".
	done  string
	apply func(ctx context.Context, req *schemes.Request) error
	// ifUnchanged is as in [schemes.Request].
	ifUnchanged *schemes.Info

	// doubtful says that an attempt which failed may have taken effect.
	doubtful bool
	// before is what was there ahead of that attempt.
	before sighting
}

// sighting is what a name was seen to hold. It is zero if the handler cannot say.
type sighting struct {
	found, missing bool
	size, modTime  int64
	version        string
}

func (c *change) run(ctx context.Context, t *Transfer) error {
	ex, err := t.run(ctx, RequestOptions{}, c.attempt)
	if err == nil {
		ex.Close()
	}
	return err
}

func (c *change) attempt(ctx context.Context, handler schemes.Handler, req *schemes.Request, _ *Exchange) error {
	req.Retry = func(error) (time.Duration, bool) { return 0, false } // it would not look first
	now, info, err := look(ctx, handler, req)
	switch {
	case err != nil:
		return err
	case now.found && version.CheckCondition(false, c.ifUnchanged, info) != nil:
		return fault.ErrReplaced
	case !c.doubtful:
		c.before = now
	case now.missing && c.before.found:
		return fs.ErrNotExist
	case now.found && c.before != sighting{} && now != c.before:
		return fault.New(schemes.ErrChanged, "another file has the name now, and is left alone")
	}
	req.Alive()
	req.IfUnchanged = c.ifUnchanged
	err = c.apply(ctx, req)
	if _, redirected := errors.AsType[*schemes.RedirectError](err); redirected {
		return fault.New(fault.ErrBlocked, "refused to follow a redirect: only the caller chooses what is %s", c.done)
	}
	lost := fault.IsTransient(err) && !fault.IsBusy(err) && !errors.Is(err, fault.ErrUnreachable)
	c.doubtful = c.doubtful || lost || err != nil && ctx.Err() != nil
	return err
}

// look passes over a firm refusal, since a login may be allowed to change what it cannot describe.
func look(ctx context.Context, handler schemes.Handler, req *schemes.Request) (sighting, schemes.Info, error) {
	stater, ok := handler.(schemes.Stater)
	if !ok {
		return sighting{}, schemes.Info{}, nil
	}
	info, err := stater.Stat(ctx, req)
	switch {
	case err == nil:
		return sighting{found: true, size: max(info.Size, -1), modTime: info.ModTime.UnixNano(), version: info.Version}, info, nil
	case ctx.Err() != nil, fault.IsNetwork(err), fault.IsTLS(err), fault.IsTransient(err), errors.Is(err, schemes.ErrLogin):
		return sighting{}, info, err
	}
	return sighting{missing: errors.Is(err, fs.ErrNotExist)}, info, nil
}

// mayExplain reports that err is about a name which an earlier attempt may have vacated.
func (c *change) mayExplain(err error) bool {
	return c.doubtful && !c.before.missing && errors.Is(err, fs.ErrNotExist)
}

func (c *change) admitDoubt(err error) error {
	if err == nil || !c.doubtful || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf("%w; the file may have been %s all the same", err, c.done)
}

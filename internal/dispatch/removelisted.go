package dispatch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/schemes"
)

// This file removes files that a listing has described, alone or in batches.

// RemoveListed deletes a file, a symlink or a folder marker that has just been listed. That saves
// the Stat before the first attempt, unless ifUnchanged says that only the listed version may go.
func (t *Transfer) RemoveListed(ctx context.Context, listed schemes.Info, ifUnchanged bool) error {
	remover, err := handlerAs[schemes.Remover](t, "removed")
	if err != nil {
		return err
	}
	m := &mutation{verb: "removed", apply: remover.Remove, listed: &listed}
	if ifUnchanged {
		m.ifUnchanged = &listed
	}
	err = t.do(ctx, RequestOptions{}, m.attempt)
	if m.mayHaveCaused(err) {
		return nil
	}
	return m.explain(err)
}

// checkListed is [mutation.check] for a file that was listed.
func (m *mutation) checkListed(ctx context.Context, handler schemes.Handler, req *schemes.Request) error {
	trustsListing := m.ifUnchanged == nil && !m.mayHaveApplied && !m.wasLocked
	switch {
	case m.listed.Mode.IsDir():
		return nil
	case trustsListing:
		req.Listed = m.listed
		return nil
	case !m.listed.Mode.IsRegular(): // a Stat would follow a symlink
		return nil
	}
	now, info, err := statBeforeMutation(ctx, handler, req)
	switch {
	case now.missing:
		return fs.ErrNotExist
	case now.found && wasRewritten(*m.listed, info):
		return fault.ErrReplaced
	}
	return err
}

// wasRewritten reports that now is not the file that was listed. An object that is stored again with the same bytes has only a later time.
func wasRewritten(listed, now schemes.Info) bool {
	hasExactTime := !listed.ModTime.IsZero() && !listed.Approximate
	isLater := hasExactTime && now.ModTime.Sub(listed.ModTime) > time.Second
	return isLater || now.Mode.IsDir() || version.Changed(listed, now)
}

// defaultRemovals is the size of a batch whose handler states none.
const defaultRemovals = 100

// MaxRemovals returns how many files [Transfer.RemoveBatch] takes, or 0 if the handler has no batches.
func (t *Transfer) MaxRemovals() int {
	handler, _ := t.handler(t.URL) // a removal reports the error
	if _, ok := handler.(schemes.BatchRemover); !ok {
		return 0
	}
	return cmp.Or(max(traitsOf(t.URL.Scheme(), handler).MaxRemovals, 0), defaultRemovals)
}

// RemoveBatch deletes files below the transfer's folder, and returns an error or nil for each. It asks again for those that
// the server turned away for now. A file with [errors.ErrUnsupported] was not tried, and one with [schemes.ErrUnconfirmed] may
// or may not be gone: the caller removes those one by one. isRefused says that the server takes no batches.
func (t *Transfer) RemoveBatch(ctx context.Context, files []schemes.Removal) (errs []error, isRefused bool) {
	b := &removalBatch{files: files, errs: make([]error, len(files))}
	for i := range files {
		b.pending = append(b.pending, i)
	}
	err := t.do(ctx, RequestOptions{}, b.attempt)
	isRefusal := fault.Has[*schemes.StatusError](err) && !fault.IsTransient(err) && !errors.Is(err, schemes.ErrLogin)
	isRefused = isRefusal || errors.Is(err, errors.ErrUnsupported)
	for _, i := range b.pending {
		if isRefused {
			b.errs[i] = errors.ErrUnsupported
		} else {
			b.errs[i] = cmp.Or(b.errs[i], err)
		}
	}
	return b.errs, isRefused
}

// removalBatch is the state of one batch between attempts.
type removalBatch struct {
	files []schemes.Removal
	errs  []error
	// pending has the indexes of the files that are yet to be asked for.
	pending []int
}

// attempt is the [operation] that asks for the pending files. It fails if some are still pending.
func (b *removalBatch) attempt(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) error {
	remover, ok := handler.(schemes.BatchRemover)
	if !ok {
		return errors.ErrUnsupported
	}
	var files []schemes.Removal
	for _, i := range b.pending {
		files = append(files, schemes.Removal{URL: b.files[i].URL.WithoutUser(), IfUnchanged: b.files[i].IfUnchanged})
	}
	req.Retry = neverRetry
	errs, err := remover.RemoveBatch(ctx, req, files)
	switch {
	case fault.Has[*schemes.RedirectError](err):
		return errors.ErrUnsupported
	case isReplyLost(err), err != nil && ctx.Err() != nil: // a blind repeat could hit files that have taken the names since
		errs = slices.Repeat([]error{schemes.ErrUnconfirmed}, len(files))
	case err != nil:
		return err
	case len(errs) != len(files):
		return handlerError(req.URL, "did not return an error or nil for each file of a batch")
	}
	asked := b.pending
	b.pending, err = nil, nil
	for at, i := range asked {
		b.errs[i] = checkError(req.URL, errs[at])
		if b.errs[i] != nil {
			b.errs[i] = ex.secrets().Hide(b.errs[i])
		}
		if fault.Has[*schemes.TransientError](b.errs[i]) {
			b.pending, err = append(b.pending, i), b.errs[i]
		}
	}
	return err
}

// RealPath returns the path that the transfer's folder has on its server, with symlinks resolved.
func (t *Transfer) RealPath(ctx context.Context) (path string, err error) {
	resolver, err := handlerAs[schemes.PathResolver](t, "resolved")
	if err != nil {
		return "", err
	}
	err = t.do(ctx, RequestOptions{}, func(ctx context.Context, _ schemes.Handler, req *schemes.Request, _ *Exchange) (err error) {
		path, err = resolver.RealPath(ctx, req)
		return err
	})
	return path, err
}

package dispatch

import (
	"context"
	"errors"

	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
)

// Stat describes the resource, opening it if the server will not say otherwise.
func (t *Transfer) Stat(ctx context.Context) (schemes.Info, error) {
	info, err := t.statOrOpen(ctx, RequestOptions{})
	if errors.Is(err, errIsPrefix) || t.Traits().IndexPages && errors.Is(err, schemes.ErrIsDir) {
		info, err = folderInfo(), nil
		locate(&info, t.URL)
	}
	return info, err
}

// StatKey is Stat, but spares a store the listing that tells whether other keys start with a missing one.
func (t *Transfer) StatKey(ctx context.Context) (schemes.Info, error) {
	if !t.hasPrefixes() {
		return t.Stat(ctx)
	}
	return t.describeKey(ctx, RequestOptions{}, t.URL)
}

// StatUnopened is StatKey for a resource that must not be opened. It fails with [errors.ErrUnsupported] instead.
func (t *Transfer) StatUnopened(ctx context.Context) (schemes.Info, error) {
	return t.stat(ctx, RequestOptions{at: t.URL})
}

// StatUnqueued is Stat for the middle of an upload, whose own connection it must not wait for.
func (t *Transfer) StatUnqueued(ctx context.Context) (schemes.Info, error) {
	return t.statOrOpen(ctx, RequestOptions{Admission: hostlimit.Paced, at: t.URL})
}

// Probe describes the resource if the server will say so at the first asking.
// Its failure costs no attempt.
func (t *Transfer) Probe(ctx context.Context) (schemes.Info, error) {
	return t.stat(ctx, RequestOptions{once: true})
}

// Restat describes the resource that an exchange read, wherever the transfer's URL
// leads by now, and does not try again. A thorough one asks a web server as the reading did.
func (t *Transfer) Restat(ctx context.Context, read *Exchange, thorough bool) (schemes.Info, error) {
	opts := RequestOptions{once: true, at: read.url, referral: read.referral}
	if t.access.Paced {
		opts.Admission = hostlimit.Paced
	}
	if t.access.Decode || thorough && t.Traits().HTTPSemantics {
		return t.statByOpening(ctx, opts)
	}
	return t.statOrOpen(ctx, opts)
}

func (t *Transfer) statOrOpen(ctx context.Context, opts RequestOptions) (schemes.Info, error) {
	info, err := t.stat(ctx, opts)
	if errors.Is(err, errors.ErrUnsupported) {
		return t.statByOpening(ctx, opts)
	}
	return info, err
}

func (t *Transfer) stat(ctx context.Context, opts RequestOptions) (schemes.Info, error) {
	ex, err := t.runOnFile(ctx, opts, t.unlessKnown(describe))
	if err != nil {
		return schemes.Info{}, err
	}
	ex.Close()
	// A transfer asks about what it reads, and a web folder may have a page.
	if opts.once && t.Traits().IndexPages && ex.Info.Mode.IsDir() {
		return schemes.Info{}, errors.ErrUnsupported
	}
	return ex.Info, nil
}

func describe(ctx context.Context, handler schemes.Handler, req *schemes.Request, ex *Exchange) (err error) {
	stater, ok := handler.(schemes.Stater)
	if !ok {
		return errors.ErrUnsupported
	}
	ex.Info, err = stater.Stat(ctx, req)
	if err != nil {
		return err
	}
	ex.completeInfo()
	return checkInfo(req.URL, ex.Info)
}

func (t *Transfer) statByOpening(ctx context.Context, opts RequestOptions) (schemes.Info, error) {
	oneByte := opts
	oneByte.Length = 1
	ex, err := t.Open(ctx, oneByte)
	if errors.Is(err, errors.ErrUnsupported) {
		ex, err = t.Open(ctx, opts)
	}
	if err != nil {
		return schemes.Info{}, err
	}
	ex.Close()
	return ex.Info, nil
}

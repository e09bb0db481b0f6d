package dispatch

import (
	"context"
	"errors"
	"strings"

	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Stat describes the resource, opening it if the server will not say otherwise.
func (t *Transfer) Stat(ctx context.Context) (schemes.Info, error) {
	info, err := t.stat(ctx, Ask{})
	if errors.Is(err, errors.ErrUnsupported) {
		info, err = t.statByOpening(ctx, Ask{})
	}
	if errors.Is(err, errIsPrefix) {
		info, err = folderInfo(), nil
		locate(&info, t.URL)
	}
	return info, err
}

// Probe describes the resource if the server will say so at the first asking.
// Its failure costs no attempt.
func (t *Transfer) Probe(ctx context.Context) (schemes.Info, error) {
	return t.stat(ctx, Ask{once: true})
}

// ProbeMaySpend reports that merely asking could use up a link that works once.
// Web servers count every request, and other servers only the transfers.
func (t *Transfer) ProbeMaySpend() bool { return t.isHTTP() }

func (t *Transfer) isHTTP() bool { return isHTTP(t.URL) }

func isHTTP(u *uri.URL) bool { return strings.HasPrefix(u.Scheme(), "http") }

// Glance describes the resource that an exchange read, wherever the transfer's URL
// leads by now, and does not try again. A thorough one asks a web server as the reading did.
func (t *Transfer) Glance(ctx context.Context, read *Exchange, thorough bool) (schemes.Info, error) {
	ask := Ask{once: true, at: read.url, referral: read.referral}
	if t.access.Paced {
		ask.Admission = hostlimit.Paced
	}
	if t.access.Decode || thorough && t.ProbeMaySpend() {
		return t.statByOpening(ctx, ask)
	}
	info, err := t.stat(ctx, ask)
	if errors.Is(err, errors.ErrUnsupported) {
		return t.statByOpening(ctx, ask)
	}
	return info, err
}

func (t *Transfer) stat(ctx context.Context, ask Ask) (schemes.Info, error) {
	ex, err := t.runOnFile(ctx, ask, t.unlessKnown(describe))
	if err != nil {
		return schemes.Info{}, err
	}
	ex.Close()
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

func (t *Transfer) statByOpening(ctx context.Context, ask Ask) (schemes.Info, error) {
	oneByte := ask
	oneByte.Length = 1
	ex, err := t.Open(ctx, oneByte)
	if errors.Is(err, errors.ErrUnsupported) {
		ex, err = t.Open(ctx, ask)
	}
	if err != nil {
		return schemes.Info{}, err
	}
	ex.Close()
	return ex.Info, nil
}

package dispatch

import (
	"cmp"
	"context"
	"errors"
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Remove deletes the resource. A dry run stops before the server is asked.
func (t *Transfer) Remove(ctx context.Context, dryRun bool) error { return t.remove(ctx, nil, dryRun) }

// RemoveIfUnchanged deletes the file if it is still as Stat described it.
func (t *Transfer) RemoveIfUnchanged(ctx context.Context, described schemes.Info) error {
	return t.remove(ctx, &described, false)
}

func (t *Transfer) remove(ctx context.Context, ifUnchanged *schemes.Info, dryRun bool) error {
	remover, err := ability[schemes.Remover](t, "removed")
	switch {
	case err != nil:
		return err
	case isRoot(t.URL):
		return fault.Invalid("the root cannot be removed")
	case dryRun:
		return nil
	}
	c := &change{done: "removed", apply: remover.Remove, ifUnchanged: ifUnchanged}
	err = c.run(ctx, t)
	if c.mayExplain(err) {
		err = nil
	}
	if err == nil && c.before.missing && t.hasPrefixes() {
		err = fs.ErrNotExist // some stores report success whatever the key
	}
	// A store removes a folder's marker, if there is one, whatever is below it.
	mayBePrefix := errors.Is(err, fs.ErrNotExist) || err == nil && namesFolder(t.URL)
	if mayBePrefix && t.isPrefix(ctx) {
		return fault.New(fs.ErrExist, "the folder is there for as long as a key starts with its name")
	}
	return c.admitDoubt(err)
}

// Rename gives the resource another name on its server. A dry run stops before that is asked.
func (t *Transfer) Rename(ctx context.Context, to *uri.URL, dryRun bool) error {
	renamer, err := ability[schemes.Renamer](t, "renamed")
	err = cmp.Or(err, t.checkNewName(to))
	if err != nil || dryRun {
		return err
	}
	to = to.WithoutUser().WithoutFragment()
	if isSameName(t.URL, to) { // a store that copies and then deletes would lose the file
		return t.checkIsFile(ctx)
	}
	c := &change{done: "renamed", apply: func(ctx context.Context, req *schemes.Request) error { return renamer.Rename(ctx, req, to) }}
	err = c.run(ctx, t)
	switch {
	case c.mayExplain(err):
		return t.confirmArrival(ctx, to, c.before)
	case errors.Is(err, fs.ErrNotExist) && t.isPrefix(ctx):
		return errIsPrefix
	}
	return c.admitDoubt(err)
}

// confirmArrival looks for a file that has left its old name, though no reply said so.
func (t *Transfer) confirmArrival(ctx context.Context, to *uri.URL, sought sighting) error {
	arrived, err := t.dispatcher.Transfer(to, t.access).Stat(ctx)
	if err == nil && sought.found && arrived.Size == sought.size {
		return nil
	}
	return fault.New(schemes.ErrUnconfirmed, "a reply was lost, and the file is not there now; it may have been renamed")
}

// ability returns the transfer's handler, if the policy allows it and it is an A.
func ability[A any](t *Transfer, done string) (able A, err error) {
	handler, err := t.dispatcher.Handler(t.URL)
	if err != nil {
		return able, err
	}
	able, ok := handler.(A)
	if !ok {
		return able, fault.New(errors.ErrUnsupported, "%s URLs cannot be %s", t.URL.Scheme(), done)
	}
	return able, nil
}

func (t *Transfer) checkNewName(to *uri.URL) error {
	login, named := t.given(t.URL).credential, userinfo(to)
	sameLogin := named == userinfo(t.URL) || named == login || named == schemes.Credential{User: login.User}
	switch {
	case to.Scheme() != t.URL.Scheme() || to.Origin() != t.URL.Origin():
		return fault.Invalid("the new name must have the same scheme, host and port; to move a file elsewhere, copy it and then remove it")
	case named != schemes.Credential{} && !sameLogin:
		return fault.Invalid("the new name has another login")
	case namesFolder(t.URL):
		return schemes.ErrIsDir
	case namesFolder(to):
		return fault.New(schemes.ErrIsDir, "the new name is that of a folder; add the file's name to it")
	}
	return nil
}

func (t *Transfer) checkIsFile(ctx context.Context) error {
	info, err := t.Stat(ctx)
	if err == nil && info.Mode&fs.ModeDir != 0 {
		return schemes.ErrIsDir
	}
	return err
}

func (t *Transfer) isPrefix(ctx context.Context) bool {
	return t.hasPrefixes() && t.findFolder(ctx, RequestOptions{}) == nil
}

func isSameName(a, b *uri.URL) bool {
	return uri.Unescape(a.Path()) == uri.Unescape(b.Path()) && a.Query() == b.Query()
}

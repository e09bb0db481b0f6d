package dispatch

import (
	"context"
	"errors"
	"io/fs"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Remove deletes the resource. A dry run stops before the server is asked.
func (t *Transfer) Remove(ctx context.Context, dryRun bool) error { return remove(ctx, t, nil, dryRun) }

// RemoveIfUnchanged deletes the file if it is still as Stat described it.
func (t *Transfer) RemoveIfUnchanged(ctx context.Context, described schemes.Info) error {
	return remove(ctx, t, &described, false)
}

func remove(ctx context.Context, t *Transfer, ifUnchanged *schemes.Info, dryRun bool) error {
	remover, err := handlerAs[schemes.Remover](t, "removed")
	switch {
	case err != nil:
		return err
	case isRoot(t.URL):
		return fault.Invalid("the root cannot be removed")
	case dryRun:
		return nil
	}
	m := &mutation{verb: "removed", apply: remover.Remove, ifUnchanged: ifUnchanged}
	err = t.do(ctx, RequestOptions{}, m.attempt)
	if m.mayHaveCaused(err) {
		err = nil
	}
	wasMissingKey := m.before.missing && t.foldersArePrefixes()
	if err == nil && wasMissingKey {
		err = fs.ErrNotExist // some stores report success whatever the key
	}
	// A store removes a folder's marker, if there is one, whatever is below it.
	mayBePrefix := errors.Is(err, fs.ErrNotExist) || err == nil && namesFolder(t.URL)
	if mayBePrefix && (prefixFinder{t}).isFolder(ctx) {
		return fault.New(fs.ErrExist, "the folder is there for as long as a key starts with its name")
	}
	return m.explain(err)
}

// Rename gives the resource another name on its server. A dry run stops before the server is asked.
func (t *Transfer) Rename(ctx context.Context, to *uri.URL, dryRun bool) error {
	renamer, err := handlerAs[schemes.Renamer](t, "renamed")
	if err != nil {
		return err
	}
	if err := checkNewName(t.URL, to, t.logins.configured(t.URL).credential); err != nil || dryRun {
		return err
	}
	to = to.WithoutUser().WithoutFragment()
	if isSameName(t.URL, to) { // a store that copies and then deletes would lose the file
		return checkIsFile(ctx, t)
	}
	m := &mutation{verb: "renamed", apply: func(ctx context.Context, req *schemes.Request) error { return renamer.Rename(ctx, req, to) }}
	err = t.do(ctx, RequestOptions{}, m.attempt)
	switch {
	case m.mayHaveCaused(err):
		return checkRenamed(ctx, t.at(to), m.before)
	case errors.Is(err, fs.ErrNotExist) && (prefixFinder{t}).isFolder(ctx):
		return errIsPrefix
	}
	return m.explain(err)
}

// checkRenamed returns nil if the file that was under the old name is now at target. It is for a rename whose reply was lost.
func checkRenamed(ctx context.Context, target *Transfer, old fileState) error {
	info, err := target.Stat(ctx)
	if err == nil && old.found && info.Size == old.size {
		return nil
	}
	return fault.New(schemes.ErrUnconfirmed, "a reply was lost, and the file is not there now; it may have been renamed")
}

// checkNewName refuses a rename to another server or login, and one that involves a folder. credential is what from is sent.
func checkNewName(from, to *uri.URL, credential schemes.Credential) error {
	named := userinfo(to)
	sameLogin := named == userinfo(from) || named == credential || named == schemes.Credential{User: credential.User}
	switch {
	case to.Scheme() != from.Scheme() || to.Origin() != from.Origin():
		return fault.Invalid("the new name must have the same scheme, host and port; to move a file elsewhere, copy it and then remove it")
	case named != schemes.Credential{} && !sameLogin:
		return fault.Invalid("the new name has another login")
	case namesFolder(from):
		return schemes.ErrIsDir
	case namesFolder(to):
		return fault.New(schemes.ErrIsDir, "the new name is that of a folder; add the file's name to it")
	}
	return nil
}

func checkIsFile(ctx context.Context, t *Transfer) error {
	info, err := t.Stat(ctx)
	if err == nil && info.Mode.IsDir() {
		return schemes.ErrIsDir
	}
	return err
}

func isSameName(a, b *uri.URL) bool {
	return uri.Unescape(a.Path()) == uri.Unescape(b.Path()) && a.Query() == b.Query()
}

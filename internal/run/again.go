package run

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/secret"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/uri"
)

// Again is the line of a list that would try a failed file again.
type Again struct {
	Entry urllist.Entry
	// LacksLogin says that the URL had one, or a signature, which is never stored.
	LacksLogin bool
	// HasCredential says that a URL's query, which is stored, may hold one.
	HasCredential bool
}

// again returns the item as a line of a list for the same folder. It has no more rights
// than the item: a name that the URL gave is left to it, and a server's word stays one. It has
// all the item's checksums, and is nil if a list could not hold the item to the same checks.
func (it *item) again(failure error) *Again {
	expected, err := it.expected()
	if err == nil && it.nameIsOpen {
		expected, err = it.scope.Checks.AddListed(expected, it.url, filepath.ToSlash(it.name))
	}
	// A checksum in the caller's own list would allow the step from TLS that was refused.
	wouldAllowDowngrade := errors.Is(failure, fault.AllowDowngrade) && !expected.IsZero()
	if err != nil || expected.HasCustomCheck() || wouldAllowDowngrade {
		return nil
	}
	entry := urllist.Entry{AsKey: storable(it.url), Dir: it.dir, Checksums: expected.Sums(), Size: it.size}
	if below, err := filepath.Rel(filepath.Clean(it.scope.Dir), filepath.Clean(it.dir)); err == nil {
		entry.Dir = below
	}
	if entry.Dir == "." {
		entry.Dir = ""
	}
	isServersWord := !it.named && !it.trust.FromCaller || it.url.Origin() != it.home.Origin()
	if isServersWord {
		entry.From = storable(it.home)
	}
	if it.named || isServersWord && !it.nameIsOpen {
		entry.Out = filepath.ToSlash(it.name)
	}
	entry.Dir = filepath.ToSlash(entry.Dir)
	for _, u := range it.fallbacks {
		entry.Fallbacks = append(entry.Fallbacks, storable(u))
	}
	hasCredential := slices.ContainsFunc(append([]*uri.URL{it.url, it.home}, it.fallbacks...), func(u *uri.URL) bool {
		return len(secret.CredentialParams(version.Unsigned(u))) > 0
	})
	return &Again{Entry: entry, LacksLogin: entry.AsKey != it.url.String(), HasCredential: hasCredential}
}

// storable keeps the fragment, which may hold a checksum.
func storable(u *uri.URL) string {
	shareable := version.Shareable(u)
	if u.HasFragment() {
		shareable = shareable.WithFragment(u.Fragment())
	}
	return shareable.String()
}

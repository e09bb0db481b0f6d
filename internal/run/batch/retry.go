package batch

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

// retry returns the item as a line of a list for the same folder. It has no more rights
// than the item: a name that the URL gave is left to it, and untrusted input stays so. It has
// all the item's checksums, and is nil if a list could not hold the item to the same checks.
func (it *item) retry(failure error) *urllist.Retry {
	expected, err := it.expected()
	if err == nil && it.nameIsOpen {
		expected, err = it.Options.Checks.AddListed(expected, it.url, filepath.ToSlash(it.name))
	}
	// A checksum in the caller's own list would allow the step from TLS that was refused.
	wouldAllowDowngrade := errors.Is(failure, fault.AllowDowngrade) && !expected.IsZero()
	if canBeListed := err == nil && !expected.HasCustomCheck(); !canBeListed || wouldAllowDowngrade {
		return nil
	}
	entry := urllist.Entry{AsKey: storable(it.url), Dir: it.dir, Checksums: expected.Sums(), Size: it.size}
	if below, err := filepath.Rel(filepath.Clean(it.Options.Dir), filepath.Clean(it.dir)); err == nil {
		entry.Dir = below
	}
	if entry.Dir == "." {
		entry.Dir = ""
	}
	isServersChoice := !it.named && !it.trust.FromCaller
	isUntrusted := isServersChoice || it.url.Origin() != it.Home.Origin()
	if isUntrusted {
		entry.From = storable(it.Home)
	}
	if hasServersName := isUntrusted && !it.nameIsOpen; it.named || hasServersName {
		entry.Out = filepath.ToSlash(it.name)
	}
	entry.Dir = filepath.ToSlash(entry.Dir)
	for _, u := range it.mirrors {
		entry.Fallbacks = append(entry.Fallbacks, storable(u))
	}
	hasCredential := slices.ContainsFunc(append([]*uri.URL{it.url, it.Home}, it.mirrors...), func(u *uri.URL) bool {
		return len(secret.CredentialParams(version.Unsigned(u))) > 0
	})
	return &urllist.Retry{Entry: entry, LacksLogin: entry.AsKey != it.url.String(), HasCredential: hasCredential}
}

// storable returns u without its secrets. It keeps the fragment, which may hold a checksum.
func storable(u *uri.URL) string {
	shareable := version.Shareable(u)
	if u.HasFragment() {
		shareable = shareable.WithFragment(u.Fragment())
	}
	return shareable.String()
}

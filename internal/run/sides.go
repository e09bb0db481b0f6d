package run

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/uri"
)

// This file has what the URLs of a source folder and a target folder show, with no request.

// CapacityBetween returns how many files may be in flight, for [Results]. A copy takes a connection at each of its ends.
func CapacityBetween(source, target *transfer.Folder) func(string) int {
	capacity := source.Remote.Dispatcher.Hosts.Capacity
	from, to := source.Remote.Server(source.URL), target.Remote.Server(target.URL)
	return func(string) int {
		switch {
		case target.IsLocal():
			return capacity(from)
		case source.IsLocal():
			return capacity(to)
		case from == to:
			return max(capacity(from)/2, 1)
		}
		return min(capacity(from), capacity(to))
	}
}

// CheckApart refuses two sides that are one folder, or of which one is inside the other.
// It allows a target in a subfolder of the source that the selection leaves out.
func CheckApart(source, target *transfer.Folder, selection *walk.Selection) error {
	path, isInSource := pathBetween(source, target)
	_, holdsSource := pathBetween(target, source)
	switch {
	case holdsSource:
		return transfer.ErrOverlap
	case isInSource && !LeavesOutFolder(selection, path):
		return fault.Mark(fault.ExcludeTarget, transfer.ErrOverlap)
	}
	return nil
}

// pathBetween returns the names from outer down to inner, and false if inner is neither outer nor below it.
func pathBetween(outer, inner *transfer.Folder) (path []string, isInside bool) {
	if outer.URL.Scheme() == "file" && inner.URL.Scheme() == "file" {
		dir, _ := disk.Path(inner.URL) // a bad URL is reported when it is used
		return disk.PathBelow(dir, outer.URL)
	}
	rest, isInside := strings.CutPrefix(FolderPath(inner.URL), FolderPath(outer.URL))
	return strings.Split(strings.TrimSuffix(rest, "/"), "/"), isInside && account(outer.URL) == account(inner.URL)
}

// FolderPath returns the decoded path of a folder, with one slash at each end.
func FolderPath(u *uri.URL) string {
	names := u.Segments()
	if !u.Literal() {
		names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	}
	return strings.TrimSuffix(strings.Join(append([]string{""}, names...), "/"), "/") + "/"
}

// account is the same for URLs whose paths surely start at the same folder. Two users may each have their own.
func account(u *uri.URL) string {
	host := u.Host()
	if address, err := netip.ParseAddr(host); err == nil && address.IsLoopback() {
		host = "localhost"
	}
	service := u.Scheme() + u.StdURL().Port() // as written, since an sftp URL without a port may lead to any
	return fmt.Sprintln(cmp.Or(plainService[service], service), u.User(), host)
}

// plainService has, for a scheme with TLS on its default port, the one that serves the same files without.
var plainService = map[string]string{"https": "http", "ftps": "ftp"}

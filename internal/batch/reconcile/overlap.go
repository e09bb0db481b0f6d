package reconcile

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/uri"
)

var errOverlap = fault.New(fault.ErrBlocked, "the source and the target overlap")

// checkApart refuses two sides that their URLs show to be one folder, or one inside the other.
func checkApart(a, b Side) error {
	if a.isLocal() && b.isLocal() {
		return errorIf(disk.IsWithin(a.Dir, b.URL) || disk.IsWithin(b.Dir, a.URL), errOverlap)
	}
	pathA, pathB := folderPath(a.URL), folderPath(b.URL)
	areNested := strings.HasPrefix(pathA, pathB) || strings.HasPrefix(pathB, pathA)
	return errorIf(areNested && account(a.URL) == account(b.URL), errOverlap)
}

func folderPath(u *uri.URL) string {
	names := u.Segments()
	if !u.Literal() {
		names = slices.DeleteFunc(names, func(name string) bool { return name == "" })
	}
	return strings.TrimSuffix(strings.Join(append([]string{""}, names...), "/"), "/") + "/"
}

// account is the same for URLs whose paths surely start at one place. Two users may each have their own.
func account(u *uri.URL) string {
	host := u.Host()
	if address, err := netip.ParseAddr(host); err == nil && address.IsLoopback() {
		host = "localhost"
	}
	service := fmt.Sprint(u.Scheme(), u.Port())
	return fmt.Sprintln(cmp.Or(plainService[service], service), u.User(), host)
}

// plainService has, for a scheme and port with TLS, the ones that serve the same files without.
var plainService = map[string]string{"https443": "http80", "ftps990": "ftp21"}

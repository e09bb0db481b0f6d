package reconcile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/upload"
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

// The rest of this file finds the overlaps that URLs do not show, as between a path
// and an SFTP URL of the same disk, before they could cost a file.

// distinctness is what a move has learnt of its two sides.
type distinctness struct {
	// mu guards isProven, and is held while the sides are asked.
	mu       sync.Mutex
	isProven bool
}

// checkDistinct sees to it that a move does not take its source for the copy.
func (c *copier) checkDistinct(f *file) error {
	if !c.job.Move || c.dryRun || c.source.isLocal() && c.target.isLocal() {
		return nil
	}
	c.apart.mu.Lock()
	defer c.apart.mu.Unlock()
	if c.apart.isProven {
		return nil
	}
	var err error
	if !c.isOnlyInSource(f) {
		err = c.checkIsNotSource(nil)
	}
	if err != nil {
		c.abort(err)
	}
	c.apart.isProven = err == nil
	return err
}

func (c *copier) isOnlyInSource(f *file) bool {
	inTarget, err := c.target.has(c.ctx, f.path)
	if inTarget || err != nil {
		return false
	}
	inSource, _ := c.source.has(c.ctx, f.path)
	return inSource
}

// checkHoldsNoSource asks about each folder of the target that has just the names which the source has.
func (c *copier) checkHoldsNoSource(s *shelf, folder []string, topNames uint64) error {
	if c.dryRun || c.source.isLocal() && c.target.isLocal() {
		return nil
	}
	for name, below := range s.below {
		path := append(slices.Clip(folder), name)
		var names uint64
		for _, r := range below.records {
			names += nameHash(r.name)
		}
		if names == topNames {
			if err := c.checkIsNotSource(path); err != nil {
				return err
			}
		}
		if err := c.checkHoldsNoSource(below, path, topNames); err != nil {
			return err
		}
	}
	return nil
}

func nameHash(name string) uint64 { return maphash.String(seed, name) }

// checkIsNotSource puts an empty file in a folder of the target for a moment, and looks for it in the source.
func (c *copier) checkIsNotSource(folder []string) error {
	name := "fetch-" + rand.Text()[:12] + ".part"
	path := append(slices.Clip(folder), name)
	if err := c.provideTarget(); err != nil {
		return err
	}
	if err := c.makeEmptyFile(path); err != nil {
		return err
	}
	isSource, err := c.source.has(c.ctx, []string{name})
	if c.remove(path, false) != nil {
		c.warn("an empty file could not be removed", c.target.URL.Join(path...))
	}
	if errors.Is(err, fs.ErrPermission) { // as some stores say of a missing key
		return nil
	}
	return cmp.Or(err, errorIf(isSource, errOverlap))
}

func (c *copier) makeEmptyFile(path []string) error {
	if c.target.isLocal() {
		return fault.Local(os.WriteFile(c.target.localPath(path), nil, 0o666))
	}
	job := upload.Job{Target: c.target.transfer(c.target.URL.Join(path...))}
	_, err := job.FromReader(c.ctx, strings.NewReader(""))
	return err
}

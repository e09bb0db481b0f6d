package reconcile

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/uri"
)

var errOverlap = fault.New(fault.ErrBlocked, "the source and the target overlap")

// checkApart refuses two sides that their URLs show to be one folder, or one inside the other.
func checkApart(a, b *side) error {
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

// maxSample is how many of the names in the source's own folder are kept, to know that folder by.
const maxSample = 16

// overlapCheck finds the overlaps that URLs do not show, as between a path and an SFTP URL
// or two mounts of one disk, before they could cost a file. It is safe for concurrent use.
type overlapCheck struct {
	*run
	// checkNotNested comes before the first change. It asks once.
	checkNotNested func() error

	// mu guards separate, which has the check of each folder by its path.
	mu       sync.Mutex
	separate map[string]func() error
}

func newOverlapCheck(r *run) *overlapCheck {
	o := &overlapCheck{run: r, separate: map[string]func() error{}}
	// These are the target's folders whose paths end as the source's does.
	suspects := slices.DeleteFunc(r.source.tails(), func(tail []string) bool { return r.index.find(tail, aFolder).record == nil })
	o.checkNotNested = sync.OnceValue(func() error { return o.findNesting(suspects) })
	return o
}

// tails returns each ending of the side's path. Were the side inside the other, it would be there under one of them.
func (s *side) tails() (tails [][]string) {
	names := slices.DeleteFunc(s.URL.Segments(), func(name string) bool { return name == "" || name == "~" })
	for i := range names {
		tails = append(tails, names[i:])
	}
	return tails
}

func (o *overlapCheck) findNesting(suspects [][]string) error {
	for _, folder := range suspects {
		if err := o.checkDiffer(nil, folder); err != nil {
			return err
		}
	}
	for _, folder := range o.target.tails() {
		if !o.source.hasFolder(o.ctx, folder) {
			continue
		}
		if err := o.checkDiffer(folder, nil); err != nil {
			return err
		}
	}
	return nil
}

// checkHoldsNoSource asks about each of those folders of the target that has half of the
// sample's names. So it finds a source whose URL has no path to go by.
func (o *overlapCheck) checkHoldsNoSource(folders map[*dirIndex][]string, sample []string) error {
	if o.dryRun {
		return nil
	}
	if err := o.checkNotNested(); err != nil {
		return err
	}
	for dir, path := range folders {
		lacked := slices.DeleteFunc(slices.Clone(sample), func(name string) bool { return len(dir.alike(name)) > 0 })
		if len(path) == 0 || len(lacked) > len(sample)/2 {
			continue
		}
		if err := o.checkDiffer(nil, path); err != nil {
			return err
		}
	}
	return nil
}

// checkSeparate makes sure that a folder of the target does not show the source's own files. It asks in both
// directions, since a union of disks shows what is put on one of them, but may put its own files on another.
func (o *overlapCheck) checkSeparate(inSource, inTarget []string) error {
	key := strings.Join(inSource, "/")
	o.mu.Lock()
	check := o.separate[key]
	if check == nil {
		check = sync.OnceValue(func() error {
			if err := o.checkDiffer(inSource, inTarget); err != nil || !canProbe(o.source) {
				return err
			}
			isSame, err := o.showsInOther(o.source, inSource, o.target, inTarget)
			if isSame {
				return errOverlap
			}
			return errorIf(fault.IsTransient(err) || o.ctx.Err() != nil, err) // a source may allow removing, but not writing
		})
		o.separate[key] = check
	}
	o.mu.Unlock()
	return check()
}

// checkDiffer fails if a file that is put in the target's folder shows in the source's.
func (o *overlapCheck) checkDiffer(inSource, inTarget []string) error {
	isSame, err := o.showsInOther(o.target, inTarget, o.source, inSource)
	return cmp.Or(err, errorIf(isSame, errOverlap))
}

package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/memo"
	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var errOverlap = fault.New(fault.ErrBlocked, "the source and the target overlap")

// checkApart refuses two sides that their URLs show to be one folder, or one inside the other.
func checkApart(a, b *transfer.Folder) error {
	if a.IsLocal() && b.IsLocal() {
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

// maxSample is how many of the entries in a side's own folder are kept, to know that folder by.
const maxSample = 16

// overlapCheck finds the overlaps that URLs do not show, as between a path and an SFTP URL or two
// mounts of one disk, before they could cost a file. Names only raise a suspicion, and a probe settles it.
// It is safe for concurrent use, but for sample.
type overlapCheck struct {
	*syncer
	// checkNotNested comes before the first write, and checkBeforeLoss before the first replacement or removal. Each asks once.
	checkNotNested, checkBeforeLoss func() error

	// targetSample and sourceSample have some of what is in each side's own folder, by name.
	targetSample, sourceSample map[string]schemes.Info
	// resembling counts, for folders of the source, how much of targetSample each has.
	resembling map[string]int
	hasEnded   bool

	// separate has the result of checkSeparate for each folder of the source.
	separate memo.Map[error]
}

func newOverlapCheck(r *syncer) *overlapCheck {
	o := &overlapCheck{
		syncer: r, targetSample: map[string]schemes.Info{}, sourceSample: map[string]schemes.Info{},
		resembling: map[string]int{},
	}
	for _, record := range r.index.top.records {
		if len(o.targetSample) < maxSample && !tempname.Is(record.name) {
			o.targetSample[record.name] = *record.info()
		}
	}
	// These are the target's folders whose paths end as the source's does.
	suspects := slices.DeleteFunc(pathSuffixes(r.source), func(suffix []string) bool { return r.index.find(suffix, aFolder).record == nil })
	o.checkNotNested = memo.Once(func() error { return o.checkByPaths(suspects) })
	o.checkBeforeLoss = memo.Once(o.checkByEntries)
	return o
}

// pathSuffixes returns each suffix of the side's path. Were the side inside the other, it would be there under one of them.
func pathSuffixes(s *transfer.Folder) (suffixes [][]string) {
	names := slices.DeleteFunc(s.URL.Segments(), func(name string) bool { return name == "" || name == "~" })
	for i := range names {
		suffixes = append(suffixes, names[i:])
	}
	return suffixes
}

// endsIn reports that path is a suffix of the side's own.
func endsIn(s *transfer.Folder, path []string) bool {
	return strings.HasSuffix(folderPath(s.URL), "/"+strings.Join(path, "/")+"/")
}

func (o *overlapCheck) checkByPaths(inTarget [][]string) error {
	inSource, err := folderSearch{o.syncer}.find(pathSuffixes(o.target))
	if err != nil {
		return err
	}
	return o.checkSuspects(inSource, inTarget)
}

// checkSuspects fails if the target is one of some folders of the source, or the source one of some folders of the target.
func (o *overlapCheck) checkSuspects(inSource, inTarget [][]string) error {
	if len(inSource) > 0 {
		if err := o.checkDiffer(nil, inSource...); err != nil {
			return err
		}
	}
	for _, folder := range inTarget {
		if err := o.checkDiffer(folder, nil); err != nil {
			return err
		}
	}
	return nil
}

// sample records an entry of the source's walk, to compare the sides by.
func (o *overlapCheck) sample(e walk.Entry) {
	listed, isSampled := o.targetSample[e.Name]
	resemblesTargets := isSampled && !transfer.DifferInSize(listed, e.Info)
	isPrefix := e.Mode.IsDir() && o.source.IsStore()
	switch {
	case o.hasEnded, tempname.Is(e.Name):
	case isPrefix && endsIn(o.target, e.Path):
		o.resembling[strings.Join(e.Path, "/")] += maxSample
	case len(e.Path) == 1 && len(o.sourceSample) < maxSample:
		o.sourceSample[e.Name] = e.Info
	case len(e.Path) > 1 && resemblesTargets:
		o.resembling[strings.Join(parentOf(e.Path), "/")]++
	}
}

// stopSampling must be called before checkBeforeLoss.
func (o *overlapCheck) stopSampling() { o.hasEnded = true }

// checkByEntries asks about each folder of one side that has half of the other's sample.
// So it finds a side whose URL has no path to go by, such as a server's root.
func (o *overlapCheck) checkByEntries() error {
	if err := o.checkNotNested(); err != nil {
		return err
	}
	var inSource, inTarget [][]string
	for _, folder := range slices.Sorted(maps.Keys(o.resembling)) {
		if 2*o.resembling[folder] >= len(o.targetSample) {
			inSource = append(inSource, strings.Split(folder, "/"))
		}
	}
	o.index.top.eachFolder(nil, func(path []string, dir *dirIndex) {
		if o.resemblesSource(dir) {
			inTarget = append(inTarget, path)
		}
	})
	if o.looksLikeOneFolder() {
		if err := o.checkDiffer(nil, nil); !errors.Is(err, fs.ErrPermission) && err != nil { // the run may write only further down
			return err
		}
	}
	return o.checkSuspects(inSource, inTarget)
}

// looksLikeOneFolder reports that the sides' own folders have a file, or a folder, of the same name and time.
// Otherwise the copy of a script, say, could be replaced by the output that a web server gives for it.
func (o *overlapCheck) looksLikeOneFolder() bool {
	for name, info := range o.sourceSample {
		for _, r := range o.index.named([]string{name}) {
			isRealFolder := r.kind == aFolder && !o.target.IsStore()
			hasTimeInSomeZone := info.ModTime.Sub(r.info().ModTime).Abs()%zoneStep < time.Minute
			if isRealFolder || hasTimeInSomeZone {
				return true
			}
		}
	}
	return false
}

func (o *overlapCheck) resemblesSource(dir *dirIndex) bool {
	shared := 0
	for name, info := range o.sourceSample {
		if slices.ContainsFunc(dir.alike(name), func(r *record) bool { return !transfer.DifferInSize(info, schemes.Info{Size: r.size}) }) {
			shared++
		}
	}
	return shared > 0 && 2*shared >= len(o.sourceSample)
}

// checkSeparate makes sure that a folder of the target does not show the source's own files. It asks in both
// directions, since a union of disks shows what is put on one of them, but may put its own files on another.
func (o *overlapCheck) checkSeparate(inSource, inTarget []string) error {
	return o.separate.Get(strings.Join(inSource, "/"), func() error {
		if err := o.checkDiffer(inTarget, inSource); err != nil || !canProbe(o.source) {
			return err
		}
		isSame, err := showsInOther(o.ctx, o.source, inSource, o.target, inTarget)
		if isSame {
			return errOverlap
		}
		return errorIf(fault.IsTransient(err) || o.ctx.Err() != nil, err) // a source may allow removing, but not writing
	})
}

// checkDiffer fails if a file that is put in the target's folder shows in one of the source's.
func (o *overlapCheck) checkDiffer(inTarget []string, inSource ...[]string) error {
	isSame, err := showsInOther(o.ctx, o.target, inTarget, o.source, inSource...)
	return cmp.Or(err, errorIf(isSame, errOverlap))
}

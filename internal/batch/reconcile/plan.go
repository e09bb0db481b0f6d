package reconcile

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/batch/naming"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/tree"
	"github.com/fetch/fetch/schemes"
)

// plan sets each entry of the source against the index, and has it copied.
type plan struct {
	*run
	// claims has the names that are new to the target.
	claims *naming.Claims
	// emptyFolders are new to the target, and nothing has been found in them yet.
	emptyFolders map[string]*file
	// held may have something in their way, and twins a name that another file has taken.
	held, twins []*file
	// blocked are those of held that need a removal first.
	blocked []*file
	// sample has some of the names in the source's own folder.
	sample []string
}

func newPlan(r *run) *plan {
	foldsCase := func(string) bool { return r.index.foldsNames }
	return &plan{run: r, claims: naming.NewClaims(foldsCase), emptyFolders: map[string]*file{}}
}

// walk fails only if the source itself is of no use.
func (p *plan) walk() error {
	for e := range p.source.walk(p.ctx, p.job.Scope.Selection) {
		if len(e.Path) == 0 && isNoFolder(e.Err) {
			return p.explainNoSource(e.Err)
		}
		p.take(e)
	}
	for _, name := range slices.Sorted(maps.Keys(p.emptyFolders)) {
		p.place(p.emptyFolders[name])
	}
	if p.index.isMissing && !p.failed.Load() && p.ctx.Err() == nil {
		return p.copier.provideTarget()
	}
	return nil
}

func isNoFolder(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, schemes.ErrNotDir)
}

// explainNoSource allows for a store, where a folder goes with its last file.
func (p *plan) explainNoSource(err error) error {
	switch {
	case errors.Is(err, schemes.ErrNotDir):
		return fault.Before("sync", p.source.URL, fault.New(fault.Mark(fault.OneFile, schemes.ErrNotDir), "the source is no folder"))
	case dispatch.IsUnusedPrefix(err) && (p.job.Move || p.job.Delete):
		return nil
	}
	return err
}

func (p *plan) take(e tree.Entry) {
	if len(e.Path) == 0 {
		p.fail(e.URL, e.Err)
		return
	}
	f := &file{info: e.Info, url: e.URL, path: p.pathFor(e.Path)}
	if len(e.Path) == 1 && e.Err == nil && !e.Again && len(p.sample) < maxSample {
		p.sample = append(p.sample, e.Name)
	}
	isLeftOut := e.Filtered || e.Untimely || isInUnfinished(e.Path) || f.isFolder() && !p.entersFolder(e.Path)
	switch {
	case e.Err != nil:
		delete(p.emptyFolders, f.name())
		p.fail(e.URL, e.Err)
	case isLeftOut:
		p.passOver(f, e.Untimely)
	case f.isFolder():
		p.takeFolder(f)
	default:
		delete(p.emptyFolders, f.name()) // it may have passed for a folder
		p.takeFile(f)
	}
}

// pathFor makes the names safe, unless both sides are local. For a store, only those
// are changed that could lead elsewhere, or are not UTF-8.
func (p *plan) pathFor(names []string) []string {
	if p.source.isLocal() && p.target.isLocal() {
		return names
	}
	path := make([]string, len(names))
	for i, name := range names {
		path[i] = name
		if p.index.foldsNames || strings.Trim(name, ".") == "" || strings.Contains(name, "/") || !utf8.ValidString(name) {
			path[i] = p.job.Scope.Names.Path(names[i : i+1])
		}
	}
	return path
}

func (p *plan) passOver(f *file, counts bool) {
	p.index.spare(f.path)
	if counts && f.info.Mode.IsRegular() {
		p.sourceFiles.Add(1)
	}
}

func (p *plan) takeFolder(f *file) {
	delete(p.emptyFolders, f.folderName())
	old, _ := p.index.find(f.path, aFolder)
	switch {
	case old != nil:
		old.marks |= wanted
	case p.ownsEmptyFolder(f.path) && p.copier.makesFolders():
		p.emptyFolders[f.name()] = f
	}
}

func (p *plan) takeFile(f *file) {
	if f.info.Mode.IsRegular() {
		delete(p.emptyFolders, f.folderName())
	} else {
		p.index.spare(f.path) // whether it leads to a file is not known yet
	}
	if !p.inShard(f.path) {
		p.passOver(f, true)
		return
	}
	old, _ := p.index.find(f.path, aFile)
	switch {
	case old == nil:
		p.place(f)
	case old.is(wanted):
		p.fail(f.url, errContested(f))
	default:
		old.marks |= wanted
		f.old = new(*old)
		p.start(f)
	}
}

// place takes a file or folder that the target lacks.
func (p *plan) place(f *file) {
	_, inTheWay := p.index.find(f.path, f.kind())
	verdict := p.claims.Take(f.name(), f.url.String())
	switch {
	case verdict == naming.Repeated:
	case verdict == naming.Contested:
		p.twins = append(p.twins, f)
	case len(inTheWay) > 0:
		p.held = append(p.held, f)
	default:
		p.start(f)
	}
}

func (p *plan) start(f *file) { p.submit(f.info.Size, func() { p.copier.copy(f) }) }

func errContested(f *file) error {
	return fault.New(fs.ErrExist, "the target takes %s for the name of another file", f.name())
}

// copyHeld goes on with what was held back, now that it is known what the source lacks.
func (p *plan) copyHeld() {
	for _, f := range p.held {
		p.release(f)
	}
	p.tasks.Wait()
	for _, f := range p.twins {
		p.release(f)
		p.tasks.Wait() // so that the next finds it there
	}
}

func (p *plan) release(f *file) {
	if !p.copier.resolveLink(f) {
		return
	}
	_, inTheWay := p.index.find(f.path, f.kind())
	stays := func(other place) bool { return !other.sweep(func(place) {}) }
	at := slices.IndexFunc(inTheWay, func(other place) bool { return p.obstructs(other, f) })
	f.mayBeTaken = true
	switch {
	case p.job.Check:
		p.start(f)
	case p.job.Delete && len(inTheWay) > 0 && !slices.ContainsFunc(inTheWay, stays):
		p.sourceFiles.Add(1)
		p.blocked = append(p.blocked, f)
	case at >= 0:
		p.fail(f.url, errInTheWay(inTheWay[at], !stays(inTheWay[at])))
	default:
		p.start(f)
	}
}

// obstructs reports that other has a name which f needs. A store has room for
// both, and another spelling may be no obstacle, but no link is written through.
func (p *plan) obstructs(other place, f *file) bool {
	return !p.target.hasKeys() && (other.name == f.path[len(other.folder)] || other.kind == aLink)
}

func errInTheWay(other place, couldGo bool) error {
	err := fault.New(fs.ErrExist, "the %s %s is in the way at the target", other.kind, strings.Join(other.path(), "/"))
	if couldGo {
		return fault.Mark(fault.Delete, err)
	}
	return err
}

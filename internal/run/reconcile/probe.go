package reconcile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
)

// This file asks a side what no listing tells, by writing small temporary files to it.

// cleanUpTimeout bounds the removal of a temporary file, which goes on after the run is cancelled.
const cleanUpTimeout = 5 * time.Second

func canProbe(s *side) bool {
	return s.isLocal() || can[schemes.Uploader](s) && can[schemes.Remover](s)
}

// removeTemporary removes a file or folder of the run's own, which may not exist.
func (r *syncer) removeTemporary(s *side, path []string, isFolder bool) {
	ctx := r.ctx
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
	}
	if err := s.remove(ctx, path, isFolder); err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.warn("a temporary file could not be removed", s.URL.Join(path...))
	}
}

// showsInOther puts a file in a folder of one side for a moment, and looks for it in some folders of the other.
func (r *syncer) showsInOther(one *side, folder []string, other *side, otherFolders ...[]string) (bool, error) {
	name := tempname.New()
	path := append(slices.Clip(folder), name)
	if err := one.writeMarker(r.ctx, path, ""); err != nil {
		return false, err
	}
	defer r.removeTemporary(one, path, false)
	for _, otherFolder := range otherFolders {
		found, err := other.lookUp(r.ctx, append(slices.Clip(otherFolder), name))
		if found != nil || err != nil && !errors.Is(err, fs.ErrPermission) { // as some servers say of any missing file
			return found != nil, err
		}
	}
	return false, nil
}

// nameProbe finds out which paths the target takes for the same file. It writes each of some paths in a
// temporary folder, with its number as the content, and reads back whichever paths are in question.
type nameProbe struct {
	*syncer
	folder string
}

// sameFiles returns a number for each of written and then of others, which is equal for the
// paths that lead to one file. It is -1 for those of others that lead to none of written.
func (r *syncer) sameFiles(written, others [][]string) (numbers []int, err error) {
	p := nameProbe{r, tempname.New()}
	defer p.removeAll(written)
	all := slices.Concat(written, others)
	numbers = make([]int, len(all))
	var failures collector[error]
	forEach(r, indices(len(written)), func(i int) { failures.add(r.target.writeMarker(r.ctx, p.below(all[i]), strconv.Itoa(i))) })
	if err := firstError(failures.take()); err != nil {
		return nil, err
	}
	forEach(r, indices(len(all)), func(i int) {
		var err error
		numbers[i], err = p.read(all[i])
		failures.add(err)
	})
	return numbers, firstError(append(failures.take(), r.ctx.Err()))
}

func (p nameProbe) below(path []string) []string { return append([]string{p.folder}, path...) }

func (p nameProbe) read(path []string) (number int, err error) {
	found, err := p.target.lookUp(p.ctx, p.below(path))
	if found == nil || found.Mode.IsDir() {
		return -1, err
	}
	body, _, err := p.target.open(p.ctx, p.target.URL.Join(p.below(path)...), nil)
	if err != nil {
		return -1, err
	}
	defer body.Close()
	const maxDigits = 20
	text, err := io.ReadAll(io.LimitReader(body, maxDigits))
	if err != nil {
		return -1, err
	}
	return strconv.Atoi(string(text))
}

// removeAll removes the temporary folder. It goes both by the names that were written, since the
// target may hide some, and by a listing, since it may have stored others.
func (p nameProbe) removeAll(written [][]string) {
	forEach(p.syncer, written, func(path []string) { p.removeTemporary(p.target, p.below(path), false) })
	walker := &walk.Walker{Remote: p.target.remote, Pattern: walk.Children().Deep(), Parallel: p.job.Scope.Selection.Parallel}
	var files, folders [][]string
	for e := range walker.Walk(p.ctx, p.target.folderURL([]string{p.folder})) {
		switch {
		case e.Err != nil:
		case e.Mode.IsDir():
			folders = append(folders, p.below(e.Path))
		default:
			files = append(files, p.below(e.Path))
		}
	}
	forEach(p.syncer, files, func(path []string) { p.removeTemporary(p.target, path, false) })
	if !p.makesFolders() {
		return
	}
	for _, path := range slices.Backward(folders) {
		p.removeTemporary(p.target, path, true)
	}
	p.removeTemporary(p.target, []string{p.folder}, true)
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func firstError(errs []error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

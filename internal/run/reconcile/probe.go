package reconcile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"time"

	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
)

// This file asks a side what no listing shows, by writing small temporary files to it.

// cleanUpTimeout bounds the removal of a temporary file, which goes on after the run is cancelled.
const cleanUpTimeout = 5 * time.Second

// removeTemporary removes a file or folder of the run's own, which may not exist.
func removeTemporary(ctx context.Context, s *transfer.Folder, path []string, isFolder bool) {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
	}
	if err := s.Remove(ctx, path, isFolder); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.Remote.Warn(ctx, "a temporary file could not be removed", s.URL.Join(path...))
	}
}

// showsInOther puts a file in a folder of one side for a moment, and looks for it in some folders of the other.
func showsInOther(ctx context.Context, one *transfer.Folder, folder []string, other *transfer.Folder, otherFolders ...[]string) (bool, error) {
	name := tempname.New()
	path := append(slices.Clip(folder), name)
	if err := one.WriteText(ctx, path, ""); err != nil {
		return false, err
	}
	defer removeTemporary(ctx, one, path, false)
	for _, otherFolder := range otherFolders {
		found, err := other.LookUp(ctx, append(slices.Clip(otherFolder), name))
		isDenied := errors.Is(err, fs.ErrPermission) // as some servers say of any missing file
		if hasFailed := err != nil && !isDenied; found != nil || hasFailed {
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

// probeNames returns a number for each of written and then of others, which is equal for the
// paths that lead to one file. It is -1 for those of others that lead to none of written.
func probeNames(r *syncer, written, others [][]string) (numbers []int, err error) {
	p := nameProbe{r, tempname.New()}
	defer p.removeAll(written)
	all := slices.Concat(written, others)
	numbers = make([]int, len(all))
	var failures collector[error]
	run.Each(r.runner, indices(len(written)), func(i int) { failures.add(r.target.WriteText(r.ctx, p.below(all[i]), strconv.Itoa(i))) })
	if err := cmp.Or(failures.take()...); err != nil {
		return nil, err
	}
	run.Each(r.runner, indices(len(all)), func(i int) {
		var err error
		numbers[i], err = p.read(all[i])
		failures.add(err)
	})
	return numbers, cmp.Or(append(failures.take(), r.ctx.Err())...)
}

func (p nameProbe) below(path []string) []string { return append([]string{p.folder}, path...) }

func (p nameProbe) read(path []string) (number int, err error) {
	found, err := p.target.LookUp(p.ctx, p.below(path))
	if found == nil || found.Mode.IsDir() {
		return -1, err
	}
	body, _, err := p.target.Open(p.ctx, p.target.URL.Join(p.below(path)...), nil)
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
	run.Each(p.runner, written, func(path []string) { removeTemporary(p.ctx, p.target, p.below(path), false) })
	walker := &walk.Walker{Remote: p.target.Lister(), Pattern: walk.Children().Deep(), Parallel: p.target.Remote.Connections}
	var files, folders [][]string
	for e := range walker.Walk(p.ctx, p.target.FolderURL([]string{p.folder})) {
		switch {
		case e.Err != nil:
		case e.Mode.IsDir():
			folders = append(folders, p.below(e.Path))
		default:
			files = append(files, p.below(e.Path))
		}
	}
	run.Each(p.runner, files, func(path []string) { removeTemporary(p.ctx, p.target, path, false) })
	if !canMakeFolders(p.target) {
		return
	}
	for _, path := range slices.Backward(folders) {
		removeTemporary(p.ctx, p.target, path, true)
	}
	removeTemporary(p.ctx, p.target, []string{p.folder}, true)
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

package fetch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/tree"
	"github.com/fetch/fetch/uri"
)

// expand submits the files that a folder, a pattern or a page stands for.
func (b *batch) expand(job *item) {
	if b.options.links {
		b.expandLinks(job)
		return
	}
	start, walker, isGlob, err := job.walker(job.url)
	switch {
	case err != nil:
		b.fail(job, err)
		return
	case !isGlob && !b.options.recursive:
		b.submitOne(job)
		return
	}
	m := &mirror{batch: b, job: job, walker: walker, root: *job}
	m.root.url = start
	switch {
	case job.named:
	case isGlob && !b.options.keepPath:
		m.root.name = "."
	default:
		m.root.name = b.saver.names.Folder(start)
	}
	if job.home == job.url { // the caller chose the folder, so it may be a link
		m.root.dir, m.root.name = m.root.path(), "."
	}
	if isWithin(m.root.path(), job) {
		b.fail(job, fault.New(ErrBlocked, "%s is inside the source; choose another folder with -d", m.root.path()))
		return
	}
	m.run(isGlob)
}

// isWithin reports that copying a local tree to dir would copy the copy.
func isWithin(dir string, job *item) bool {
	path, err := disk.Path(job.url)
	source, statErr := os.Stat(path)
	dir, absErr := filepath.Abs(dir)
	for err == nil && statErr == nil && absErr == nil {
		if above, err := os.Stat(dir); err == nil && os.SameFile(above, source) {
			return true
		}
		if filepath.Dir(dir) == dir {
			break
		}
		dir = filepath.Dir(dir)
	}
	return false
}

// Peek lets a [tree.Walker] compare two folders that look alike.
func (c call) Peek(ctx context.Context, u *uri.URL, n int64) (start []byte, info Info, err error) {
	err = c.readWhole(ctx, u, checksum.Expected{}, math.MaxInt64, func(r io.Reader, found Info) (err error) {
		info = found
		start, err = io.ReadAll(io.LimitReader(r, n))
		return err
	})
	return start, info, err
}

// mirror is the walk of one job's tree.
type mirror struct {
	*batch
	job    *item
	root   item
	walker *tree.Walker
	found  bool

	// An index page does not say which links are folders. late collects those
	// that prove to be, and unsure counts those that still could.
	unsure sync.WaitGroup
	mu     sync.Mutex
	late   []tree.Entry
}

func (m *mirror) run(isGlob bool) {
	walks := []iter.Seq[tree.Entry]{m.walker.Walk(m.ctx, m.root.url)}
	for ; len(walks) > 0; walks = walks[1:] {
		for entry := range walks[0] {
			m.take(entry)
		}
		if len(walks) == 1 {
			m.unsure.Wait()
			for _, entry := range m.late {
				walks = append(walks, m.walker.Below(m.ctx, entry))
			}
			m.late = nil
		}
	}
	switch {
	case m.ctx.Err() != nil:
	case !m.found && (isGlob || len(m.options.filter.Include) > 0):
		m.fail(m.job, errNoMatch)
	case !m.found:
		m.makeFolder(&m.root)
	case m.options.treeSums != "" && !m.walker.FoundSums:
		m.fail(m.job, fault.New(ErrChecksum, "nothing was verified: no folder has a file named %s", m.options.treeSums))
	}
}

func (m *mirror) take(entry tree.Entry) {
	it := &item{call: m.job.call, index: m.job.index, url: entry.URL, dir: m.root.dir, named: true, listed: &entry.Info, trust: m.job.serversWord(m.job.url)}
	it.name = filepath.Join(m.root.name, m.saver.names.Path(entry.Path))
	if entry.Err == nil && entry.Mode.IsDir() {
		if m.options.recursive && m.options.filter.IsZero() && (m.options.depth == 0 || len(entry.Path) < m.options.depth) {
			m.makeFolder(it)
		}
		return
	}
	m.found = true
	err := entry.Err
	if err == nil {
		it.sum, err = entry.Checksum()
	}
	switch {
	case len(entry.Path) == 0 && errors.Is(err, ErrNotDir) && m.job.url == m.root.url && m.isPlainFile():
		m.submit(m.job, m.saver.save)
	case err != nil:
		m.fail(it, err)
	case tree.MayBeFolder(entry.Info):
		m.takeUnsure(it, entry)
	case entry.Mode.IsRegular():
		m.submit(it, m.saver.save)
	default:
		m.submit(it, m.saveLink)
	}
}

// isPlainFile is false for a page, whose links are more likely what was meant.
func (m *mirror) isPlainFile() bool {
	info, err := m.job.Stat(m.ctx, m.job.url)
	return err == nil && m.job.name != "." && (info.Header == nil || !strings.Contains(info.MediaType, "html"))
}

func (m *mirror) makeFolder(it *item) {
	if !m.options.dryRun {
		folder, release := m.saver.folders.Get(it.dir)
		defer release()
		if err := folder.MkdirAll(it.name); err != nil {
			m.fail(it, err)
		}
	}
}

func (m *mirror) takeUnsure(it *item, entry tree.Entry) {
	m.unsure.Add(1)
	submitted := m.submit(it, func(ctx context.Context, it *item) Result {
		defer m.unsure.Done()
		result := m.saver.save(ctx, it)
		if errors.Is(result.Err, ErrIsDir) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.late = append(m.late, entry)
			return Result{}
		}
		return result
	})
	if !submitted {
		m.unsure.Done()
	}
}

// saveLink saves the file that a link leads to, and passes over anything else.
func (m *mirror) saveLink(ctx context.Context, it *item) Result {
	result := it.result()
	if it.listed.Mode.Type() == fs.ModeSymlink {
		info, err := it.Stat(ctx, it.url)
		if it.listed = &info; err == nil && info.Mode.IsRegular() {
			return m.saver.save(ctx, it)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return result.failed(err)
		}
	}
	m.client.config.Logger.Warn("skipped what is not a file, or a link to one", "url", result.URL)
	result.Status = Skipped
	return result
}

func (b *batch) expandLinks(job *item) {
	var items []*item
	for link, err := range job.pageLinks(b.ctx, job.url) {
		if link.URL == nil {
			b.fail(job, err)
			continue
		}
		it := b.saver.itemFor(job.call, link.URL, job.dir, "")
		it.index, it.trust = job.index, job.serversWord(job.url)
		if job.named {
			it.name = filepath.Join(job.name, it.name)
		}
		if err != nil {
			b.fail(it, err)
			continue
		}
		b.announce(it)
		items = append(items, it)
	}
	for _, it := range items {
		b.submit(it, b.saver.save)
	}
}

package batch

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/uri"
)

// expand submits the files that the next job stands for.
func (b *batch) expand(job Job) {
	it, err := b.itemFor(job, b.read)
	b.read++
	selection := &it.Options.Selection
	switch {
	case err != nil:
		b.fail(it, err)
	case !selection.Expands():
		b.submitOne(it)
	case len(it.mirrors) > 0:
		b.fail(it, fault.Invalid("a fallback is another URL for one file, and not for a folder, a pattern or a page"))
	case it.hasOwnChecks():
		b.submitChecked(it)
	default:
		b.expandMany(it)
	}
}

// itemFor checks a job. It returns an item even with an error, so that the failure can name it.
func (b *batch) itemFor(job Job, index int) (*item, error) {
	h := *cmp.Or(job.Own, &b.remote)
	h.Index = index
	u, err := h.Parse(job.URL)
	if err != nil {
		return &item{Handle: h, op: b.action.Op}, cmp.Or(job.Err, err)
	}
	it := newItem(h.At(u), b.action.Op, u, h.Options.Dir, job.Name)
	it.sums, it.size = job.Checksums, cmp.Or(job.Size, it.size)
	if job.Own != nil {
		if variant := h.Options.Variant(); variant != b.remote.Options.Variant() {
			it.variant = string(variant[:])
		}
	}
	it.mirrors, err = h.ParseMirrors(job.Mirrors)
	isUntrusted := job.From != ""
	leavesFolder := job.Dir != "" && !filepath.IsLocal(job.Dir)
	switch {
	case job.Err != nil, err != nil:
		return it, cmp.Or(job.Err, err)
	case !filepath.IsLocal(it.name), isUntrusted && leavesFolder:
		return it, fault.New(fault.ErrBlocked, "the name %s leads outside the folder", filepath.Join(job.Dir, it.name))
	case isUntrusted:
		return it, it.distrust(job)
	case filepath.IsAbs(job.Dir):
		it.dir = job.Dir
	case job.Dir != "":
		it.dir = filepath.Join(it.dir, job.Dir)
	}
	return it, nil
}

// distrust takes from the item of a remote list's job the rights that only the caller has.
func (it *item) distrust(job Job) error {
	it.name, it.named = filepath.Join(job.Dir, it.name), false
	list, err := it.Parse(job.From)
	if err != nil {
		return err
	}
	it.Home, it.trust = list, it.TrustIn(list)
	for _, u := range append([]*uri.URL{it.url}, it.mirrors...) {
		if err := it.Dispatcher.CheckStep(dispatch.Step{From: list, To: u, InList: true}, nil); err != nil {
			return err
		}
	}
	return nil
}

// submitOne submits a job that stands for one file.
func (b *batch) submitOne(it *item) {
	if err := it.Options.Selection.CheckOne(it.url); err != nil {
		b.fail(it, err)
		return
	}
	b.submit(it, b.execute)
}

// submitChecked submits a job that has a checksum or a size as one file, since those could apply to no other.
func (b *batch) submitChecked(it *item) {
	if selection := it.Options.Selection; selection.Links || selection.CheckOne(it.url) != nil {
		b.fail(it, fault.Invalid("its checksum or size is that of one file, and not of a folder, a pattern or a page's links"))
		return
	}
	b.submit(it, b.execute)
}

func (b *batch) expandMany(job *item) {
	if job.Options.Selection.Links {
		b.expandLinks(job)
	} else {
		b.expandTree(job)
	}
	if b.ctx.Err() != nil {
		b.leaveUndone(job.Index)
	}
}

// expandLinks submits the files that a page links to, once all their names are announced.
func (b *batch) expandLinks(page *item) {
	itemOf := func(link *uri.URL) *item {
		it := page.child(link, page.dir, "")
		if page.named {
			it.name = filepath.Join(page.name, it.name)
		}
		return it
	}
	var links []*uri.URL // and not their items, since a page may have a million
	for link, err := range page.Links(b.ctx, page.url) {
		switch {
		case link.URL == nil:
			b.fail(page, err)
		case err != nil:
			b.fail(itemOf(link.URL), err)
		default:
			b.announce(itemOf(link.URL))
			links = append(links, link.URL)
		}
	}
	for _, link := range links {
		b.submit(itemOf(link), b.execute)
	}
}

// JobOf returns the job for an entry of a list, whose URLs may be relative to base. The job has an Err if one cannot be fetched.
func JobOf(client *remote.Client, entry urllist.Entry, base *uri.URL) Job {
	job := Job{Dir: entry.Dir, Name: entry.Out, From: entry.From, Checksums: entry.Checksums, Size: entry.Size, Err: entry.Err}
	u, err := client.Resolve(base, entry.URL)
	if err == nil && u.Literal() {
		u, err = client.Resolve(base, entry.AsKey)
	}
	if err == nil {
		job.URL = u.String()
		_, err = client.Dispatcher.Handler(u)
	}
	for i := 0; i < len(entry.Fallbacks) && err == nil; i++ {
		if u, err = client.Resolve(base, entry.Fallbacks[i]); err == nil {
			job.Mirrors = append(job.Mirrors, u.String())
			_, err = client.Dispatcher.Handler(u)
		}
	}
	if lacksBase := base == nil && !strings.Contains(entry.URL, ":"); lacksBase {
		err = fault.Mark(fault.GiveBase, err)
	}
	if err != nil && job.Err == nil {
		job.Err = fault.New(err, "line %d: %v", entry.Line, err)
	}
	return job
}

package run

import (
	"cmp"
	"path/filepath"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/uri"
)

// expand submits the files that the next job stands for.
func (b *batch) expand(job Job) {
	it, err := b.itemFor(job)
	switch {
	case err != nil:
		outcome := refusal(it, err)
		outcome.Index = b.read
		b.outcomes <- outcome
	case it.scope.Selection.Expands() && len(it.fallbacks) > 0:
		b.fail(it, fault.Invalid("a fallback is another place for one file, and not for a folder, a pattern or a page"))
	case it.scope.Selection.Expands() && it.hasOwnChecks():
		b.submitChecked(it)
	case it.scope.Selection.Expands():
		b.expandMany(it)
	default:
		b.submitOne(it)
	}
	b.read++
}

// refusal is the outcome of a job whose item is nil if its URL does not parse.
func refusal(it *item, err error) Outcome {
	if it == nil {
		return Outcome{Size: -1, Err: fault.Before("download", nil, err)}
	}
	return it.failed(err)
}

// itemFor checks a job. With an error, it returns an item too if the URL parses.
func (b *batch) itemFor(job Job) (*item, error) {
	scope := cmp.Or(job.Scope, b.scope)
	u, err := scope.Remote.Parse(job.URL)
	if err != nil {
		return nil, cmp.Or(job.Err, err)
	}
	it := newItem(scope, u, scope.Dir, job.Name)
	it.index, it.sums = b.read, job.Checksums
	fromServer := job.From != ""
	err = it.takePlaces(job.Fallbacks, job.Size)
	switch {
	case job.Err != nil, err != nil:
		return it, cmp.Or(job.Err, err)
	case !filepath.IsLocal(it.name), fromServer && job.Dir != "" && !filepath.IsLocal(job.Dir):
		return it, fault.New(fault.ErrBlocked, "the name %s leads outside the folder", filepath.Join(job.Dir, it.name))
	case fromServer:
		return it, it.distrust(job)
	case filepath.IsAbs(job.Dir):
		it.dir = job.Dir
	case job.Dir != "":
		it.dir = filepath.Join(it.dir, job.Dir)
	}
	return it, nil
}

// distrust takes from the item of a remote list's job the rights that only the caller has.
func (it *item) distrust(job Job) (err error) {
	it.name = filepath.Join(job.Dir, it.name)
	it.named = false
	it.home, err = it.scope.Remote.Parse(job.From)
	if err != nil {
		return err
	}
	site := it.site()
	it.trust = site.TrustIn(it.home)
	for _, u := range append([]*uri.URL{it.url}, it.fallbacks...) {
		if err := site.Caller.Dispatcher.CheckStep(dispatch.Step{From: it.home, To: u, InList: true}, nil); err != nil {
			return err
		}
	}
	return nil
}

// submitOne submits a job that stands for one file.
func (b *batch) submitOne(it *item) {
	if err := it.scope.Selection.CheckOne(it.url); err != nil {
		b.fail(it, err)
		return
	}
	b.submit(it, b.saver.save)
}

// submitChecked takes a job with a checksum or a size for one file, since those could apply to no other.
func (b *batch) submitChecked(it *item) {
	if it.scope.Selection.Links || it.scope.Selection.CheckOne(it.url) != nil {
		b.fail(it, fault.Invalid("its checksum or size is that of one file, and not of a folder, a pattern or a page's links"))
		return
	}
	b.submit(it, b.saver.save)
}

func (b *batch) expandMany(job *item) {
	if job.scope.Selection.Links {
		b.expandLinks(job)
	} else {
		b.expandTree(job)
	}
	if b.ctx.Err() != nil {
		b.leaveUndone(job.index)
	}
}

func (b *batch) expandLinks(page *item) {
	site := page.site()
	itemOf := func(link *uri.URL) *item {
		it := newItem(page.scope, link, page.dir, "")
		it.index, it.home, it.trust = page.index, page.home, site.TrustIn(page.url)
		if page.named {
			it.name = filepath.Join(page.name, it.name)
		}
		return it
	}
	var links []*uri.URL // and not their items, since a page may have a million
	for link, err := range site.Links(b.ctx, page.url, page.scope.Selection.Filter, page.scope.Checks) {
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
		b.submit(itemOf(link), b.saver.save)
	}
}

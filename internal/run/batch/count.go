package batch

import (
	"strconv"

	"github.com/fetch/fetch/internal/run"
)

// This file says which items count as files in the progress reports, and at which sizes.

// count adds an item to the totals.
func (b *batch) count(it *item) { it.counted = b.counter.Add(it.Handle, b.sizeOf(it)) }

// sizeOf returns the exact number of bytes that the action will read for an item, or -1 if that is unknown.
func (b *batch) sizeOf(it *item) int64 {
	wantsReports := b.remote.Options.Progress != nil || it.Options.Progress != nil
	switch {
	case b.action.Size != nil && wantsReports:
		return b.action.Size(it.path())
	case b.action.Size != nil, it.Options.IsRangeOrDecoded():
		return -1
	case it.listed != nil:
		return run.ListedSize(*it.listed)
	case it.size.IsZero():
		return -1
	}
	if size, err := strconv.ParseInt(it.size.String(), 10, 64); err == nil { // and not a rounded one, such as "1.2 MB"
		return size
	}
	return -1
}

// failFile is [batch.fail] for an item that stands for one file, which then counts as finished.
func (b *batch) failFile(it *item, err error) {
	result := it.failed(err)
	b.count(it)
	it.counted.End(result)
	b.runner.Report(result)
}

// forecast adds up the jobs of a preview, since the batch itself reads only a few thousand jobs ahead of the transfers.
type forecast struct {
	total run.Total
	// isPartial says that total is not to be used: a job stands for files that are yet to be listed, or the call wants no reports.
	isPartial bool
}

// add takes a job's item, and the error of checking it.
func (f *forecast) add(b *batch, it *item, err error) {
	switch {
	case it.url == nil:
	case it.Options.Selection.Expands():
		f.isPartial = true
	case err != nil, run.InShard(b.remote.Options, it.portable(it.name)):
		f.total.Add(b.sizeOf(it))
	}
}

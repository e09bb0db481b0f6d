package fetch

import (
	"io"
	"iter"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/run/batch"
	"github.com/fetch/fetch/uri"
)

// ReadJobs reads a list, however an editor saved it: one URL a line, comments
// that start with "#", and aria2's indented out=, dir= and checksum= lines. A fallback=
// line, or a further URL after a tab, is as [WithFallback], a size= line gives the bytes that the file must have,
// and a from= line sets [Job.From]. URLs may be relative to
// base, unless that is nil. A bad line gives a job whose Err has the line's number.
//
// Every checksum of an entry applies.
//
// The sequence reads r as it goes, so it can be ranged over once. A second time, it has
// one job, with an Err. To use the jobs twice, keep them with [slices.Collect].
//
// If a header row names a column of URLs, it reads a table, as [Client.ReadManifest] does.
func (c *Client) ReadJobs(r io.Reader, base *uri.URL) iter.Seq[Job] {
	return c.ReadManifest(r, base, Columns{})
}

// Columns chooses a table's columns by their headings, in any letter case. An
// empty one is found by its usual headings, and "-" is left unread.
type Columns struct{ URL, Name, Size, Checksum string }

// ReadManifest is [Client.ReadJobs] with a choice of columns. A table has commas, semicolons or
// tabs, and may have a title above its header. A file must have the checksums that its row gives, and
// its size, within the rounding of one such as "1.2 MB". If a heading is ambiguous, or a column that is
// not read seems to hold checksums, the last job has an Err that says so.
func (c *Client) ReadManifest(r io.Reader, base *uri.URL, columns Columns) iter.Seq[Job] {
	var isSpent atomic.Bool
	return func(yield func(Job) bool) {
		if isSpent.Swap(true) {
			yield(Job{Err: fault.Invalid("the list of jobs has been read already; read it again, or keep its jobs with slices.Collect")})
			return
		}
		for entry := range urllist.ReadAny(r, urllist.Columns(columns), base != nil) {
			if !yield(jobOf(batch.JobOf(&c.remote, entry, base))) {
				return
			}
		}
	}
}

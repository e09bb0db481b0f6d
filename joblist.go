package fetch

import (
	"io"
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/format/urllist"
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
			if !yield(c.jobOf(entry, base)) {
				return
			}
		}
	}
}

func (c *Client) jobOf(entry urllist.Entry, base *uri.URL) Job {
	job := Job{Dir: entry.Dir, Name: entry.Out, From: entry.From, Err: entry.Err}
	more := listed{size: entry.Size}
	u, err := c.parse(base, entry.URL)
	if err == nil && u.Literal() {
		u, err = c.parse(base, entry.AsKey)
	}
	if err == nil {
		job.URL = u.String()
		_, err = c.dispatcher.Handler(u)
	}
	for i := 0; i < len(entry.Fallbacks) && err == nil; i++ {
		if u, err = c.parse(base, entry.Fallbacks[i]); err == nil {
			more.fallbacks = append(more.fallbacks, u.String())
			_, err = c.dispatcher.Handler(u)
		}
	}
	if err != nil && base == nil && !strings.Contains(entry.URL, ":") {
		err = fault.Mark(fault.GiveBase, err)
	}
	if err != nil && job.Err == nil {
		job.Err = fault.New(err, "line %d: %v", entry.Line, err)
	}
	return job.withListed(entry.Checksums, more)
}

// withListed returns the job with all that a list says of its file.
func (j Job) withListed(sums []checksum.Sum, more listed) Job {
	if len(sums) > 0 {
		sums = slices.SortedStableFunc(slices.Values(sums), func(a, b checksum.Sum) int { return b.Algorithm().Size() - a.Algorithm().Size() })
		j.Checksum, more.otherChecksums = Checksum{sums[0]}, sums[1:]
	}
	if len(more.otherChecksums)+len(more.fallbacks) > 0 || !more.size.IsZero() {
		j.listed = &more
	}
	return j
}

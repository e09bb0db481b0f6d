package fetch

import (
	"io"
	"iter"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/uri"
)

// ReadJobs reads a list, however an editor saved it: one URL a line, comments
// that start with "#", and aria2's indented out=, dir= and checksum= lines. A fallback=
// line, or a further URL after a tab, is as [WithFallback], a size= line gives the bytes that the file must have,
// and a from= line sets [Job.From]. URLs may be relative to
// base, unless that is nil. A bad line gives a job whose Err has the line's number.
//
// If a header row names a column of URLs, it reads a table, as [Client.ReadManifest] does.
func (c *Client) ReadJobs(r io.Reader, base *uri.URL) iter.Seq[Job] {
	return c.ReadManifest(r, base, Columns{})
}

// Columns chooses a table's columns by their headings, in any letter case. An
// empty one is found by its usual headings, and "-" is left unread.
type Columns struct{ URL, Name, Size, Checksum string }

// ReadManifest is [Client.ReadJobs] with a choice of columns. A table has commas, semicolons or
// tabs, and may have a title above its header. A file must have the size that its row gives in
// bytes. If a heading is ambiguous, the only job has an Err that lists the rivals.
func (c *Client) ReadManifest(r io.Reader, base *uri.URL, columns Columns) iter.Seq[Job] {
	return func(yield func(Job) bool) {
		for entry := range urllist.ReadAny(r, urllist.Columns(columns), base != nil) {
			if !yield(c.jobOf(entry, base)) {
				return
			}
		}
	}
}

func (c *Client) jobOf(entry urllist.Entry, base *uri.URL) Job {
	job := Job{Dir: entry.Dir, Name: entry.Out, Checksum: Checksum{entry.Checksum}, From: entry.From, Err: entry.Err, size: entry.Size}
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
			job.fallbacks += u.String() + "\n"
			_, err = c.dispatcher.Handler(u)
		}
	}
	if err != nil && job.Err == nil {
		job.Err = fault.New(err, "line %d: %v", entry.Line, err)
	}
	return job
}

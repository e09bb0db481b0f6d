// Package concat writes the files that a pattern matches to one writer, in order of name.
//
// It may assume that a read gives the right bytes or an error.
package concat

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream/resource"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
)

// Up to maxAhead files of up to smallFile bytes are read into memory before their turn, so that their round trips overlap.
const smallFile, maxAhead = 256 << 10, 64

// match is an entry of the walk that is no folder.
type match struct {
	walk.Entry
	name string
}

// concatenation is one call of [Write].
type concatenation struct {
	remote   remote.Handle
	relister *walk.Relister
}

// Write lists all that w selects, and then writes those files to out. It stops at the first failure, so out never has a gap.
func Write(ctx context.Context, h remote.Handle, w walk.Walk, out io.Writer) (int64, error) {
	matches, err := list(ctx, h, w)
	if err != nil {
		return 0, fault.Before("list", h.Home, err)
	}
	c := &concatenation{remote: h, relister: &walk.Relister{Remote: h}}
	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	window := min(cmp.Or(h.Options.Jobs, maxAhead), h.Dispatcher.Hosts.Capacity(h.Server(h.Home)), maxAhead)
	counted := &progressWriter{Writer: out, size: totalSize(matches), report: h.Progress(h.Home, "")}
	var ahead []chan content
	var hasFile bool
	for i, m := range matches {
		for _, next := range matches[i+len(ahead) : min(i+window, len(matches))] {
			result := make(chan content, 1)
			ahead = append(ahead, result)
			reading.Go(func() { result <- c.readIfSmall(ctx, next) })
		}
		err := c.write(ctx, m, <-ahead[0], counted)
		if err != nil && !errors.Is(err, errNoFile) {
			return counted.done, fault.Before("read", m.URL, err)
		}
		ahead, hasFile = ahead[1:], hasFile || err == nil
	}
	if !hasFile {
		return 0, fault.Before("list", h.Home, walk.ErrNoMatch)
	}
	return counted.done, nil
}

// list returns the matches in order of name or, if the pattern only counts, in the order of its count.
func list(ctx context.Context, h remote.Handle, w walk.Walk) (matches []match, err error) {
	var warnedOfZone bool
	for e := range w.Entries(ctx, true) { // so that a gap in a count shows before any write
		mayBeInPeriod := e.OutsidePeriod && e.Zoneless && h.Options.Selection.Period.MayHold(e.ModTime)
		if mayBeInPeriod && !warnedOfZone {
			warnedOfZone = true
			h.Warn(ctx, walk.UnknownZone, h.Home)
		}
		switch {
		case e.Err != nil:
			return nil, fault.Before("list", e.URL, e.Err)
		case e.Mode.IsDir(), e.Again, e.OutsidePeriod && !mayBeInPeriod:
		default:
			matches = append(matches, match{e, strings.Join(e.Path, "/")})
		}
	}
	if err := ctx.Err(); err != nil || len(matches) == 0 {
		return nil, cmp.Or(err, walk.ErrNoMatch)
	}
	for err := range w.Missing() {
		return nil, err
	}
	if !w.Counts() {
		slices.SortFunc(matches, func(a, b match) int { return strings.Compare(a.name, b.name) })
	}
	return slices.CompactFunc(matches, func(a, b match) bool { return a.name == b.name }), nil
}

// totalSize returns -1 if some size is unknown.
func totalSize(matches []match) (total int64) {
	for _, m := range matches {
		if m.Size < 0 {
			return -1
		}
		total += m.Size
	}
	return total
}

// content is the result of reading a file ahead.
type content struct {
	bytes []byte
	// isLarge says that the file is left for its turn.
	isLarge bool
	err     error
}

// readIfSmall never holds a connection while it waits for the file's turn.
func (c *concatenation) readIfSmall(ctx context.Context, m match) content {
	if m.Size > smallFile {
		return content{isLarge: true}
	}
	r, err := c.open(ctx, m, true)
	if err != nil {
		return content{err: err}
	}
	defer r.Close()
	if r.Length > smallFile {
		return content{isLarge: true}
	}
	bytes, err := io.ReadAll(io.LimitReader(r, smallFile+1))
	if len(bytes) > smallFile {
		return content{isLarge: true}
	}
	return content{bytes: bytes, err: err}
}

func (c *concatenation) write(ctx context.Context, m match, ahead content, out io.Writer) error {
	switch {
	case ahead.err != nil:
		return ahead.err
	case !ahead.isLarge:
		_, err := out.Write(ahead.bytes)
		return fault.Local(err)
	}
	r, err := c.open(ctx, m, false)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = r.WriteTo(out)
	return err
}

// errNoFile is for a match that proves to be a folder or a special file, and is skipped.
var errNoFile = errors.New("it is no file")

// open opens a match, or the file that it is a symlink to. isAhead says that all of it will be read at once.
func (c *concatenation) open(ctx context.Context, m match, isAhead bool) (*resource.Reader, error) {
	h, listed := c.remote.Changed(func(o *options.Options) { o.Queue = true }), &m.Info
	if !m.Mode.IsRegular() {
		var err error
		if listed, err = transfer.ResolveSymlink(ctx, h, m.URL, m.Mode); listed == nil {
			return nil, cmp.Or(err, errNoFile)
		}
	}
	expected, err := h.Options.Checks.For(m.URL, h.TrustIn(h.Home))
	if err == nil && h.Options.Locked && expected.IsZero() {
		err = remote.ErrUnpinned
	}
	if err != nil {
		return nil, err
	}
	r, err := download.Open(ctx, &remote.File{
		Handle: h, URL: m.URL, Expected: expected, Listed: listed, Entry: c.relister.Listed(m.Entry),
		Guard: h.NewGuard(m.Name, m.URL), Paced: !isAhead,
	})
	if errors.Is(err, schemes.ErrIsDir) && walk.MayBeFolder(m.Info) {
		return nil, errNoFile
	}
	return r, err
}

// progressWriter counts the bytes of all the files, and reports them as one transfer.
type progressWriter struct {
	io.Writer
	done, size int64
	// report may be nil.
	report func(done, size int64)
}

func (w *progressWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if w.done += int64(n); w.report != nil {
		w.report(w.done, w.size)
	}
	return n, err
}

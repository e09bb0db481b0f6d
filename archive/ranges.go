package archive

import (
	"context"
	"io"
	"time"

	"github.com/fetch/fetch"
)

const (
	// smallZip is the size up to which more requests cost more than they save.
	smallZip = 256 << 10
	// probeTimeout ends the wait for a server that serves one connection at a time.
	probeTimeout = 10 * time.Second
)

// openForPart adds random access to a large zip, if that can be had. The whole
// download comes first and stays open, since the URL may work only once.
func (u Unpacker) openForPart(ctx context.Context, url string, options []fetch.Option) (*source, error) {
	src, err := u.openWhole(ctx, url, options)
	if err != nil {
		return nil, err
	}
	if isWorthRanges := src.isZip() && src.info.Size > smallZip && src.info.Version != ""; isWorthRanges {
		src.ranges = u.probe(ctx, url, src, options)
	}
	return src, nil
}

// probe returns nil unless it gets random access to the version that src has opened.
func (u Unpacker) probe(ctx context.Context, url string, src *source, options []fetch.Option) *ranges {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(probeTimeout, cancel)
	reader, err := u.Client.OpenReaderAt(ctx, url, options...)
	timer.Stop()
	if err != nil {
		cancel()
		return nil
	}
	r := &ranges{src: src, reader: reader, cancel: cancel}
	if !sameVersion(src.info, reader.Info()) {
		r.close()
		return nil
	}
	return r
}

// sameVersion reports whether a and b describe one file. It ignores the query,
// where a redirect may put a new signature each time.
func sameVersion(a, b fetch.Info) bool {
	return a.Version == b.Version && a.Size == b.Size && a.URL.Host() == b.URL.Host() && a.URL.Path() == b.URL.Path()
}

// ranges is random access to the version that the whole download holds. It reads by
// ranges until one fails, and from then on from the whole download.
type ranges struct {
	src    *source
	reader *fetch.ReaderAt
	cancel context.CancelFunc

	whole io.ReaderAt
	err   error
}

func (r *ranges) ReadAt(p []byte, offset int64) (int, error) {
	if r.whole == nil && r.err == nil {
		n, err := r.reader.ReadAt(p, offset)
		r.src.rangeBytes += int64(n)
		if err == nil {
			return n, nil
		}
		r.whole, _, r.err = r.src.keepWhole()
	}
	if r.err != nil {
		return 0, r.err
	}
	return r.whole.ReadAt(p, offset)
}

func (r *ranges) close() {
	r.reader.Close()
	r.cancel()
}

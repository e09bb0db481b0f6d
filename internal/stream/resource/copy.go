package resource

import (
	"context"
	"io"

	"github.com/fetch/fetch/internal/base/pause"
	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/schemes"
)

// OfCopy reads a verified, local copy of source, which has that length. Close calls release.
func OfCopy(ctx context.Context, source *stream.Source, info schemes.Info, content io.Reader, length int64, release func()) *Reader {
	return &Reader{Info: info, Length: length, ctx: ctx, source: source, verified: pause.UntilDone(ctx, content), cleanups: []func(){release}}
}

// Tap copies to w all that is read from r, and calls whole once every byte has been
// read and verified. Close calls release. It must come before the first read.
func (r *Reader) Tap(w io.Writer, whole func(version.Stamp), release func()) {
	r.verified = &tap{source: io.TeeReader(r.verified, w), left: r.Length, whole: func() { whole(r.first.Stamp) }}
	r.direct, r.cleanups = false, append(r.cleanups, release)
}

// tap calls whole at the end of its source. With a known length that is at the
// last byte, since the source releases that only once the whole is verified.
type tap struct {
	source io.Reader
	left   int64
	whole  func()
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.source.Read(p)
	t.left -= int64(n)
	gotLastByte := err == nil && n > 0 && t.left == 0
	isEnd := err == io.EOF || gotLastByte
	if isEnd && t.whole != nil {
		t.whole()
		t.whole = nil
	}
	return n, err
}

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
	return &Reader{Info: info, Length: length, ctx: ctx, source: source, verified: pause.UntilDone(ctx, content), held: []func(){release}}
}

// Tap has w see all that r gives, and calls whole once that has proved to be the
// whole and right version. Close calls release. It must come before the first read.
func (r *Reader) Tap(w io.Writer, whole func(version.Stamp), release func()) {
	r.verified = &tap{source: io.TeeReader(r.verified, w), left: r.Length, whole: func() { whole(r.first.Stamp) }}
	r.direct, r.held = false, append(r.held, release)
}

// tap need not wait for the end of a known length, since the last bytes come only after the verdict.
type tap struct {
	source io.Reader
	left   int64
	whole  func()
}

func (t *tap) Read(p []byte) (int, error) {
	n, err := t.source.Read(p)
	t.left -= int64(n)
	isEnd := err == io.EOF
	if t.whole != nil && (isEnd || err == nil && n > 0 && t.left == 0) {
		t.whole()
		t.whole = nil
	}
	return n, err
}

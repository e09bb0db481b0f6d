package pause

import (
	"context"
	"io"
)

// UntilDone returns a reader of source that fails once ctx has ended.
func UntilDone(ctx context.Context, source io.Reader) io.Reader { return untilDone{ctx, source} }

type untilDone struct {
	ctx    context.Context
	source io.Reader
}

func (r untilDone) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.source.Read(p)
}

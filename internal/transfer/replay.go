package transfer

import (
	"bytes"
	"io"
)

// maxReplayed is how much of a pipe is kept in memory, so that it can be sent again under another name.
const maxReplayed = 32 << 20

// replayer reads a source that cannot seek, and remembers what it has read up to maxReplayed.
type replayer struct {
	source     io.Reader
	seen       []byte
	overflowed bool
}

func (r *replayer) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.overflowed = r.overflowed || len(r.seen)+n > maxReplayed
	if r.overflowed {
		r.seen = nil
	} else {
		r.seen = append(r.seen, p[:n]...)
	}
	return n, err
}

// replay returns the source from its start, or nil if too much has been read.
func (r *replayer) replay() io.Reader {
	if r.overflowed {
		return nil
	}
	return io.MultiReader(bytes.NewReader(r.seen), r)
}

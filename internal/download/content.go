package download

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
)

// This file compares an existing file with the source, byte by byte.

// likenessByContent settles a doubt about a file that may not be replaced. It
// writes nothing, and reads only as far as the first difference.
func (d *download) likenessByContent(ctx context.Context, local *os.File) (likeness, error) {
	for {
		equal, err := d.matchSource(ctx, io.NewSectionReader(local, 0, d.old.info.Size()))
		switch {
		case equal:
			return same, nil
		case !isRefuted(err):
			return different, err
		}
		err = d.job.Source.Restart(ctx, causeOf(err), true)
		if err != nil {
			return different, err
		}
	}
}

func (d *download) matchSource(ctx context.Context, local *io.SectionReader) (equal bool, err error) {
	remote, _, err := d.source.open(ctx, nil)
	if err != nil {
		return false, err
	}
	defer remote.Close()
	if length := remote.Length(); length >= 0 && length != local.Size() {
		return false, nil
	}
	var done int64
	remote.Delivered = func(n int64) {
		done += n
		d.outcome.Bytes += n
		if d.job.Progress != nil {
			d.job.Progress(d.target.name, done, local.Size())
		}
	}
	equal, err = sameBytes(ctx, local, remote)
	if !equal {
		return false, err
	}
	remote.Close() // a second look may need its place at the host
	err = remote.Confirm(ctx, false)
	return err == nil, err
}

// sameBytes reports whether source writes exactly what local holds.
func sameBytes(ctx context.Context, local io.Reader, source io.WriterTo) (bool, error) {
	m := &matcher{ctx: ctx, local: local}
	_, err := source.WriteTo(m)
	switch {
	case errors.Is(err, errDiffers):
		return false, nil
	case err != nil:
		return false, err
	}
	rest, err := m.next(1)
	return err == nil && len(rest) == 0, err
}

var errDiffers = errors.New("the bytes differ")

// matcher is a writer that takes only the bytes which local has next.
type matcher struct {
	ctx    context.Context
	local  io.Reader
	buffer []byte
}

func (m *matcher) Write(p []byte) (int, error) {
	held, err := m.next(len(p))
	if err != nil {
		return 0, err
	}
	if !bytes.Equal(held, p) {
		return 0, errDiffers
	}
	return len(p), nil
}

// next returns n bytes of local, or as many as it has left.
func (m *matcher) next(n int) ([]byte, error) {
	m.buffer = slices.Grow(m.buffer[:0], n)
	n, err := io.ReadFull(m.local, m.buffer[:n])
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fault.New(fault.ErrLocal, "cannot read the file to compare it: %w", err)
	}
	return m.buffer[:n], m.ctx.Err()
}

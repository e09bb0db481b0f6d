package download

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
)

// This file compares an existing file with a download, byte by byte.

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

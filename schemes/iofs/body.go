package iofs

import (
	"context"
	"io"
	"io/fs"
)

// body is an open file that gives up when its context ends.
type body struct {
	ctx   context.Context
	file  fs.File
	alive func()
	// unchanged, if not nil, is called at the end of the file, and its error replaces io.EOF.
	unchanged func() error
}

// openBody opens a file at offset. It calls alive as it reads.
func openBody(ctx context.Context, fsys fs.FS, name string, offset int64, alive func()) (*body, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	b := &body{ctx: ctx, file: file, alive: alive}
	if err := b.skip(offset); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// skip reads its way to offset if the file cannot seek, as one in a zip cannot.
func (b *body) skip(offset int64) error {
	if offset == 0 {
		return nil
	}
	if seeker, ok := b.file.(io.Seeker); ok {
		_, err := seeker.Seek(offset, io.SeekStart)
		return err
	}
	_, err := io.CopyN(io.Discard, b, offset)
	return err
}

func (b *body) Read(p []byte) (int, error) {
	if err := b.ctx.Err(); err != nil {
		return 0, err
	}
	b.alive()
	n, err := b.file.Read(p)
	if err == io.EOF && b.unchanged != nil { //nolint:errorlint // only a bare EOF is a clean end
		if err := b.unchanged(); err != nil {
			return n, err
		}
	}
	return n, err
}

func (b *body) Close() error { return b.file.Close() }

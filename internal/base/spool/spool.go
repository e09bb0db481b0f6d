// Package spool keeps bytes in a private temporary file that the system removes
// when it is closed, so that even a killed process leaves nothing behind.
//
// It assumes that [os.TempDir] is where the user wants such files.
package spool

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/tempname"
)

// File is a spool. Its errors match [fault.ErrLocal], and name the temporary
// folder. ReadAt, WriteAt and Fill may be called concurrently.
type File struct {
	file *os.File
	dir  string
}

// New returns an empty spool.
func New() (*File, error) {
	f := &File{dir: os.TempDir()}
	file, err := create(f.dir)
	if err != nil {
		return nil, f.fail("create", err)
	}
	f.file = file
	return f, nil
}

// createNamed makes a file with a new name, which only its owner can read.
func createNamed(dir string, flag int) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, tempname.New()), os.O_RDWR|os.O_CREATE|os.O_EXCL|flag, 0o600)
}

// Write puts p after the bytes of the previous Write.
func (f *File) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	return n, f.fail("write", err)
}

// WriteAt implements [io.WriterAt].
func (f *File) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.file.WriteAt(p, offset)
	return n, f.fail("write", err)
}

// Fill has content write itself at offset.
func (f *File) Fill(offset int64, content io.WriterTo) (int64, error) {
	return content.WriteTo(io.NewOffsetWriter(f, offset))
}

// ReadAt implements [io.ReaderAt].
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, f.fail("read", err)
}

// Truncate drops the bytes from size on.
func (f *File) Truncate(size int64) error { return f.fail("write", f.file.Truncate(size)) }

// Close frees the disk space.
func (f *File) Close() error { return f.file.Close() }

// fail names the folder, since the file's own name would mean nothing to the user.
func (f *File) fail(action string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fault.New(fault.ErrLocal, "cannot %s a temporary file in %s (%s chooses the folder): %w", action, f.dir, folderVariable, err)
}

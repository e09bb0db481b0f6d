package sftp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/sync/errgroup"

	"github.com/fetch/fetch/schemes"
)

const (
	// Every server takes a write of this size.
	writeSize = 32 << 10
	maxWrites = 64
	// cleanUpPatience bounds the removal of a failed upload, which goes on
	// after the caller has cancelled.
	cleanUpPatience = 2 * time.Second
)

// Upload stores the file under a temporary name, and renames it.
func (h *handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	var leftover string
	err := h.pool.run(ctx, &req.Request, func(s *session, name string) error {
		name, old, err := s.findTarget(name)
		if err != nil {
			return err
		}
		if err := s.checkTilde(name); err != nil {
			return err
		}
		temporary := beside(name, ".fetch-"+rand.Text())
		file, err := s.create(temporary)
		if err != nil {
			return err
		}
		s.touched, leftover = true, temporary
		size, err := s.fill(file, req.Body, old)
		if err := cmp.Or(err, file.Close()); err != nil {
			return err
		}
		if err := s.confirm(temporary, size); err != nil {
			return err
		}
		return s.replace(temporary, name, old != nil)
	})
	if err != nil && leftover != "" {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpPatience)
		defer cancel()
		_ = h.pool.run(ctx, &req.Request, func(s *session, _ string) error { return s.client.Remove(leftover) })
	}
	return err
}

func (s *session) create(name string) (*sftp.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	file, err := s.client.OpenFile(name, flags)
	if errors.Is(err, fs.ErrNotExist) {
		err = s.client.MkdirAll(beside(name, ""))
		if err == nil {
			return s.client.OpenFile(name, flags)
		}
	}
	return file, err
}

// fill writes the successor of old, which is nil if there is no such file.
func (s *session) fill(file *sftp.File, source io.Reader, old fs.FileInfo) (size int64, err error) {
	if err := s.shield(file, old); err != nil {
		return 0, err
	}
	size, err = write(file, source)
	if err == nil {
		s.inherit(file, old)
	}
	return size, err
}

// confirm checks that the server holds as much as it acknowledged. Servers
// misreport sizes, so before one counts against the file, its end is read.
func (s *session) confirm(name string, size int64) error {
	stored, _ := s.client.Stat(name) // a lost connection shows at the renaming
	if stored == nil || stored.Size() == size {
		return nil
	}
	whole, err := s.endsAt(name, size)
	if whole || isRefusal(err) && claimsEmpty(stored) {
		return nil
	}
	return &schemes.TransientError{Err: fmt.Errorf("the server stored %d of %d bytes", stored.Size(), size)}
}

// write keeps many writes in flight. The library's ReadFrom would size them as
// it does reads, and take a source's io.ErrUnexpectedEOF for its end.
func write(file *sftp.File, source io.Reader) (int64, error) {
	writes, failed := errgroup.WithContext(context.Background())
	writes.SetLimit(maxWrites)
	var readErr error
	var offset int64
	for readErr == nil && failed.Err() == nil {
		buffer, at := make([]byte, writeSize), offset
		var n int
		if n, readErr = source.Read(buffer); n > 0 {
			offset += int64(n)
			writes.Go(func() error {
				_, err := file.WriteAt(buffer[:n], at)
				return err
			})
		}
	}
	if err := writes.Wait(); err != nil || readErr == io.EOF {
		return offset, err
	}
	return offset, readErr
}

// replace uses OpenSSH's extension where it can, since plain SFTP will not
// rename onto an existing file.
func (s *session) replace(temporary, name string, exists bool) error {
	if _, ok := s.client.HasExtension("posix-rename@openssh.com"); ok {
		return s.client.PosixRename(temporary, name)
	}
	if !exists {
		return s.client.Rename(temporary, name)
	}
	aside := temporary + ".old"
	if err := s.client.Rename(name, aside); err != nil {
		return err
	}
	if err := s.client.Rename(temporary, name); err != nil {
		return errors.Join(err, s.client.Rename(aside, name))
	}
	_ = s.client.Remove(aside) // the upload itself has succeeded
	return nil
}

package sftp

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math"
	"time"

	"github.com/fetch/fetch/internal/base/filemode"
	"github.com/fetch/fetch/schemes"
)

func (h *handler) MakeFolder(ctx context.Context, req *schemes.Request) error {
	return h.pool.run(ctx, req, need{}, func(s *session, name string) error { return s.ensureFolder(ctx, req, name) })
}

// ensureFolder makes a folder unless it exists. It looks again after a refusal, since another call may have been first.
func (s *session) ensureFolder(ctx context.Context, req *schemes.Request, name string) error {
	if s.hasFolder(name) {
		return nil
	}
	if err := s.checkTilde(name + "/"); err != nil {
		return err
	}
	mode := req.FolderMode
	err := s.makeFolder(name, mode)
	needsMode := err == nil && mode != 0
	if needsMode && s.correctFolderMode(name, mode) {
		filemode.WarnExposed(ctx, s.pool.env.Logger, req.URL)
	}
	if isRefusal(err) && s.hasFolder(name) {
		return nil
	}
	return err
}

func (s *session) hasFolder(name string) bool {
	stat, err := s.client.Stat(cmp.Or(name, "."))
	if err != nil {
		return false
	}
	return stat.IsDir() || !hasType(stat)
}

// Flush syncs a file and then its folder to disk, if the server has OpenSSH's fsync extension.
func (h *handler) Flush(ctx context.Context, req *schemes.Request) error {
	return h.pool.run(ctx, req, need{}, func(s *session, name string) error {
		if _, ok := s.client.HasExtension("fsync@openssh.com"); !ok {
			return nil
		}
		err := s.flush(name)
		if err == nil {
			if err = s.flush(beside(name, ".")); isRefusal(err) { // not every server opens a folder
				return nil
			}
		}
		if isUnsupported(err) || errors.Is(err, fs.ErrPermission) { // it is announced, but turned off
			return nil
		}
		return err
	})
}

func (s *session) flush(name string) error {
	file, err := s.client.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

func (h *handler) SetModTime(ctx context.Context, req *schemes.Request, modTime time.Time) error {
	return h.pool.run(ctx, req, need{}, func(s *session, name string) error { return s.setModTime(name, modTime) })
}

func (s *session) setModTime(name string, modTime time.Time) error {
	if seconds := modTime.Unix(); seconds < 0 || seconds > math.MaxUint32 {
		return reject(fs.ErrInvalid, "SFTP has times only from 1970 to 2106")
	}
	return s.client.Chtimes(name, time.Now(), modTime)
}

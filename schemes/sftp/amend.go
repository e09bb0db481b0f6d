package sftp

import (
	"cmp"
	"context"
	"io/fs"
	"math"
	"time"

	"github.com/fetch/fetch/schemes"
)

func (h *handler) MakeFolder(ctx context.Context, req *schemes.Request) error {
	return h.pool.run(ctx, req, (*session).provideFolder)
}

// provideFolder looks again after a refusal, since another call may have been first.
func (s *session) provideFolder(name string) error {
	if s.hasFolder(name) {
		return nil
	}
	if err := s.checkTilde(name + "/"); err != nil {
		return err
	}
	err := s.makeFolder(name)
	if isRefusal(err) && s.hasFolder(name) {
		return nil
	}
	return err
}

func (s *session) hasFolder(name string) bool {
	stat, err := s.client.Stat(cmp.Or(name, "."))
	return err == nil && (stat.IsDir() || !hasType(stat))
}

func (h *handler) SetModTime(ctx context.Context, req *schemes.Request, modTime time.Time) error {
	return h.pool.run(ctx, req, func(s *session, name string) error { return s.date(name, modTime) })
}

func (s *session) date(name string, modTime time.Time) error {
	if seconds := modTime.Unix(); seconds < 0 || seconds > math.MaxUint32 {
		return reject(fs.ErrInvalid, "SFTP has times only from 1970 to 2106")
	}
	return s.client.Chtimes(name, time.Now(), modTime)
}

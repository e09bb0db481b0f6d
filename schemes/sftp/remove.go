package sftp

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/fetch/fetch/schemes"
)

func (h *handler) Remove(ctx context.Context, req *schemes.Request) error {
	return h.pool.run(ctx, req, need{}, func(s *session, name string) error {
		if req.Listed != nil && hasBaseName(name) {
			s.changedServer = true
			return s.remove(name)
		}
		return s.removeEntry(name, req.IfUnchanged)
	})
}

func (s *session) removeEntry(name string, ifUnchanged *schemes.Info) error {
	// With a slash at its end, a symlink would stand for its target.
	bare := strings.TrimRight(name, "/")
	if !hasBaseName(bare) {
		return reject(fs.ErrInvalid, "the URL must end in the name of a file, or of a folder other than the home folder or the root")
	}
	stat, err := s.lstatWithFallback(bare)
	if err != nil && !isRefusalToAnswer(err) {
		return err
	}
	k, wantsFolder := s.kindOf(bare, stat), bare != name
	mayBeFolder := k == unclear || stat == nil
	switch {
	case k == aFolder, wantsFolder && mayBeFolder:
		return s.removeFolder(bare)
	case wantsFolder:
		return schemes.ErrNotDir
	}
	if stat != nil && stat.Mode().IsRegular() {
		if err := checkCondition(false, ifUnchanged, stat); err != nil {
			return err
		}
	}
	s.changedServer = true
	return s.remove(bare)
}

// removeFolder removes an empty folder. It lists it first: a server does not say why it refuses, and a gateway may remove its content too.
func (s *session) removeFolder(name string) error {
	entries, err := s.readDir(name)
	if isLost(err) {
		return err
	}
	if len(entries) > 0 {
		return reject(fs.ErrExist, "the folder is not empty")
	}
	s.changedServer = true
	return s.client.RemoveDirectory(name)
}

// hasBaseName reports that a path ends in a name, and not in "/", "." or "..".
func hasBaseName(name string) bool {
	_, last := path.Split(name)
	return last != "" && last != "." && last != ".."
}

// isRefusalToAnswer reports a refusal to say whether a name exists, as a drop box gives.
func isRefusalToAnswer(err error) bool { return isRefusal(err) && !errors.Is(err, fs.ErrNotExist) }

func (h *handler) RealPath(ctx context.Context, req *schemes.Request) (resolved string, err error) {
	err = h.pool.run(ctx, req, need{}, func(s *session, name string) (err error) {
		resolved, err = s.client.RealPath(cmp.Or(name, "."))
		return err
	})
	return resolved, err
}

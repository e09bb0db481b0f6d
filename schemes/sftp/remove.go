package sftp

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/fetch/fetch/schemes"
)

func (h *handler) Remove(ctx context.Context, req *schemes.Request) error {
	return h.pool.run(ctx, req, func(s *session, name string) error { return s.removeEntry(name, req.IfUnchanged) })
}

func (s *session) removeEntry(name string, ifUnchanged *schemes.Info) error {
	// With a slash at its end, a link would stand for its target.
	bare := strings.TrimRight(name, "/")
	if !isEntry(bare) {
		return reject(fs.ErrInvalid, "the URL must end in the name of a file, or of a folder other than the home folder or the root")
	}
	stat, err := s.lookUp(bare)
	if err != nil && !willNotSay(err) {
		return err
	}
	k, wantsFolder := s.kindOf(bare, stat), bare != name
	switch {
	case k == aFolder, wantsFolder && (k == unclear || stat == nil):
		return s.removeFolder(bare)
	case wantsFolder:
		return schemes.ErrNotDir
	}
	if stat != nil && stat.Mode().IsRegular() {
		if err := checkCondition(false, ifUnchanged, stat); err != nil {
			return err
		}
	}
	s.touched = true
	return s.remove(bare)
}

// removeFolder looks inside first: a server does not say why it refuses, and a gateway may remove it all.
func (s *session) removeFolder(name string) error {
	entries, err := s.readDir(name)
	if err != nil && !isRefusal(err) {
		return err
	}
	if len(entries) > 0 {
		return reject(fs.ErrExist, "the folder is not empty")
	}
	s.touched = true
	return s.client.RemoveDirectory(name)
}

// isEntry reports that a path ends in a name of its own.
func isEntry(name string) bool {
	_, last := path.Split(name)
	return last != "" && last != "." && last != ".."
}

// willNotSay reports a refusal to say whether a name exists, as a drop box gives.
func willNotSay(err error) bool { return isRefusal(err) && !errors.Is(err, fs.ErrNotExist) }

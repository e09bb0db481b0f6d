package sftp

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/fetch/fetch/schemes"
)

func (h *handler) List(ctx context.Context, req *schemes.Request) (listing *schemes.Listing, err error) {
	err = h.pool.run(ctx, req, func(s *session, name string) error {
		entries, err := s.list(name)
		if err != nil {
			return err
		}
		listing = &schemes.Listing{Entries: make([]schemes.Info, len(entries))}
		for i, stat := range entries {
			info := describe(stat)
			info.URL, info.Approximate = req.URL.Join(info.Name), claimsEmpty(stat)
			if stat.IsDir() {
				info.URL = info.URL.Join("")
			}
			listing.Entries[i] = info
		}
		return nil
	})
	return listing, err
}

// list returns the entries of a folder, with the folders among them marked.
func (s *session) list(name string) ([]fs.FileInfo, error) {
	folder, err := s.client.Stat(name)
	if err != nil && !isRefusal(err) {
		return nil, err
	}
	if folder != nil && hasType(folder) && !folder.IsDir() {
		return nil, schemes.ErrNotDir
	}
	entries, err := s.readDir(name)
	switch {
	case folder != nil && folder.IsDir():
	case isRefusal(err) && (folder != nil || s.readsAsFile(name)), err == nil && s.listedAFile(name, entries):
		return nil, schemes.ErrNotDir
	}
	if err != nil {
		return nil, err
	}
	return s.markFolders(name, entries)
}

// markFolders tries each entry that has no type, unless the server marks folders itself.
func (s *session) markFolders(name string, entries []fs.FileInfo) ([]fs.FileInfo, error) {
	if slices.ContainsFunc(entries, fs.FileInfo.IsDir) {
		return entries, nil
	}
	for i, entry := range entries {
		isFolder, err := s.probeFolder(path.Join(name, entry.Name()), entry)
		if err != nil {
			return nil, err
		}
		if isFolder {
			entries[i] = asFolder{entry}
		}
	}
	return entries, nil
}

func (s *session) readDir(name string) ([]fs.FileInfo, error) {
	s.replies.allowance.Store(schemes.MaxListing)
	entries, err := s.client.ReadDir(name)
	if s.replies.allowance.Swap(unlimited) < 0 {
		return nil, fmt.Errorf("%w: the listing is over the limit of 256 MiB", schemes.ErrTooLarge)
	}
	return entries, err
}

// probeFolder goes by stat, which may be nil, or else tries to list name.
func (s *session) probeFolder(name string, stat fs.FileInfo) (bool, error) {
	if stat != nil && hasType(stat) {
		return stat.IsDir(), nil
	}
	entries, err := s.readDir(name)
	// A gateway to an object store lists any name that it lacks as an empty folder.
	if isRefusal(err) || err == nil && stat == nil && len(entries) == 0 {
		return false, nil
	}
	return err == nil && !s.listedAFile(name, entries), err
}

// isFolder leaves a lost connection to show at the next request.
func (s *session) isFolder(name string, stat fs.FileInfo) bool {
	isFolder, _ := s.probeFolder(name, stat)
	return isFolder
}

// listedAFile allows for gateways that list a file as an empty folder, or as itself.
func (s *session) listedAFile(name string, entries []fs.FileInfo) bool {
	doubtful := len(entries) == 0 || len(entries) == 1 && entries[0].Name() == path.Base(name)
	return doubtful && s.readsAsFile(name)
}

// readsAsFile reads, since many servers open a folder as they would a file.
func (s *session) readsAsFile(name string) bool {
	_, err := s.endsAt(name, 0)
	return err == nil
}

// asFolder is a folder that the server did not mark as one.
type asFolder struct{ fs.FileInfo }

func (f asFolder) IsDir() bool { return true }

func (f asFolder) Mode() fs.FileMode { return f.FileInfo.Mode() | fs.ModeDir }

package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/format/rowlimit"
	"github.com/fetch/fetch/internal/wire/sftpmux"
	"github.com/fetch/fetch/schemes"
)

func (h *handler) List(ctx context.Context, req *schemes.Request) (listing *schemes.Listing, err error) {
	err = h.pool.run(ctx, req, need{}, func(s *session, name string) error {
		entries, err := s.list(name)
		if err != nil {
			return err
		}
		listing = new(schemes.Listing)
		listing.Entries, err = rowlimit.Convert(entries, func(stat fs.FileInfo) schemes.Info {
			info := describe(stat)
			info.URL, info.Approximate = req.URL.Join(info.Name), hasZeroSize(stat)
			if stat.IsDir() {
				info.URL = info.URL.Join("")
			}
			return info
		})
		return err
	})
	return listing, err
}

// list returns the entries of a folder, with the folders among them marked.
func (s *session) list(name string) ([]fs.FileInfo, error) {
	var folder fs.FileInfo
	var entries []fs.FileInfo
	err := s.overlap(func() (err error) {
		if folder, err = s.client.Stat(name); isLost(err) {
			return err
		}
		if isTyped := folder != nil && hasType(folder); isTyped && !folder.IsDir() {
			return schemes.ErrNotDir
		}
		return nil
	}, func() (err error) {
		entries, err = s.readDir(name)
		return err
	})
	isListedAsFile := err == nil && !strings.HasSuffix(name, "/") && kindOfListed(name, folder, entries) != aFolder
	mayBeFile := isRefusal(err) || isListedAsFile
	if mayBeFile && s.isFile(name, folder, entries) {
		return nil, schemes.ErrNotDir
	}
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 && folder != nil {
		return nil, s.checkEnterable(name)
	}
	return s.markFolders(name, entries)
}

// checkEnterable fails for a folder that may be read but not entered, which OpenSSH lists as empty.
func (s *session) checkEnterable(name string) error {
	if !s.servesDisk() {
		return nil
	}
	_, err := s.client.Stat(cmp.Or(name, ".") + "/.")
	if isRefusal(err) && !errors.Is(err, fs.ErrPermission) {
		return nil
	}
	return err
}

// isFile decides whether a name is a file's, when its listing was refused or is ambiguous. stat may be nil.
func (s *session) isFile(name string, stat fs.FileInfo, entries []fs.FileInfo) bool {
	if stat == nil {
		stat, _ = s.findInListing(name) // if its parent does not list it either, it counts as a folder
	}
	return stat != nil && kindOfListed(name, stat, entries) != aFolder
}

// markFolders finds the folders among entries that have no type, by trying to list each. It does nothing if the
// server marks folders itself.
func (s *session) markFolders(name string, entries []fs.FileInfo) (_ []fs.FileInfo, err error) {
	if slices.ContainsFunc(entries, fs.FileInfo.IsDir) {
		return entries, nil
	}
	kinds := make([]kind, len(entries))
	for i, entry := range entries {
		kinds[i], err = s.probe(path.Join(name, entry.Name()), entry)
		if err != nil {
			return nil, err
		}
	}
	listsOnlyFolders := slices.Contains(kinds, unlistable)
	for i, k := range kinds {
		isFolder := k == aFolder || k == unclear && listsOnlyFolders
		if isFolder {
			entries[i] = asFolder{entries[i]}
		}
	}
	return entries, nil
}

const unlimited = math.MaxInt64

// memoryCost returns the memory that pkg/sftp takes for a reply, and any entries in it.
func memoryCost(reply sftpmux.Packet) int64 {
	const perEntry = 144
	if reply.Type() != sftpmux.Name {
		return int64(len(reply))
	}
	return int64(len(reply)) + perEntry*int64(reply.Number())
}

// readDir lists a folder, and fails if the listing would take too much memory.
func (s *session) readDir(name string) ([]fs.FileInfo, error) {
	s.memoryLeft.Store(rowlimit.MaxMemory)
	entries, err := s.client.ReadDir(name)
	if s.memoryLeft.Swap(unlimited) < 0 {
		return nil, fmt.Errorf("%w: the listing is over the limit of %d MiB in memory", schemes.ErrTooLarge, rowlimit.MaxMemory>>20)
	}
	return entries, err
}

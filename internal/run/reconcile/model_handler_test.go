package reconcile_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// This file has the handlers through which the product reaches the servers of the model test.

// handler is one run's connection to a server. Every request takes some time, and may be the run's last.
type handler struct {
	*server
	syncer *syncer
}

var errCrashed = errors.New("the process is gone")

func nameOf(u *uri.URL) string { return strings.Trim(strings.Join(u.Segments(), "/"), "/") }

// do makes one request, which takes effect at one instant.
func (h handler) do(ctx context.Context, verb string, u *uri.URL, effect func(name string, luck uint64) error) error {
	w, name := h.syncer.world, nameOf(u)
	luck := w.luckOf(h.syncer, u.Scheme()+verb, name)
	select {
	case <-time.After(time.Millisecond + time.Duration(luck%uint64(4*time.Millisecond))):
	case <-ctx.Done():
		return ctx.Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if h.syncer.step(); h.syncer.hasCrashed {
		return errCrashed
	}
	err := effect(name, luck>>32)
	w.checkNothingIsLost()
	return err
}

func oneIn(n int, luck uint64) bool { return n > 0 && luck%uint64(n) == 0 }

// answer returns the file that a read of name gets.
func (h handler) answer(name string) (node, schemes.Info, error) {
	n := h.visible(name)
	if cached, isCached := h.cache[name]; isCached {
		n = &cached
	}
	if n == nil || n.isFolder && h.isStore {
		return node{}, schemes.Info{}, fs.ErrNotExist
	}
	info := h.describe(n)
	if h.cache != nil && !n.isFolder {
		h.cache[name], info.Header = *n, http.Header{}
	}
	return *n, info, nil
}

func (h handler) Traits() schemes.Traits { return schemes.Traits{NoFolders: h.isStore} }

func (h handler) Stat(ctx context.Context, req *schemes.Request) (info schemes.Info, err error) {
	err = h.do(ctx, "stat", req.URL, func(name string, _ uint64) (err error) {
		_, info, err = h.answer(name)
		return err
	})
	return info, err
}

func (h handler) Open(ctx context.Context, req *schemes.Request) (resp *schemes.Response, err error) {
	err = h.do(ctx, "open", req.URL, func(name string, _ uint64) error {
		n, info, err := h.answer(name)
		if n.isFolder {
			return schemes.ErrIsDir
		}
		if !isTemporary(name) {
			h.syncer.reads++
		}
		resp = &schemes.Response{Info: info, Body: io.NopCloser(strings.NewReader(n.content)), Steady: true}
		return err
	})
	return resp, err
}

func (h handler) List(ctx context.Context, req *schemes.Request) (listing *schemes.Listing, err error) {
	err = h.do(ctx, "list", req.URL, func(name string, luck uint64) error {
		folder := h.visible(name)
		switch {
		case folder == nil:
			return fs.ErrNotExist
		case !folder.isFolder:
			return schemes.ErrNotDir
		}
		listing = new(schemes.Listing)
		for _, n := range h.below(folder.path) {
			isChild := path.Join(folder.path, path.Base(n.path)) == n.path
			if !isChild || h.hidden[n.path] || h.visible(path.Join(name, path.Base(n.path))) == nil {
				continue
			}
			if h.isStore && n.isFolder && !slices.ContainsFunc(h.below(n.path), func(n *node) bool { return !n.isFolder }) {
				continue
			}
			entry := h.describe(n)
			entry.URL, entry.Zoneless = req.URL.Join(entry.Name), h.skew != 0
			if n.isFolder {
				entry.URL = entry.URL.Join("")
			}
			listing.Entries = append(listing.Entries, entry)
		}
		h.cutShort(listing, luck)
		if h.server == h.syncer.world.source && slices.ContainsFunc(listing.Entries, func(e schemes.Info) bool { return !e.Mode.IsDir() && path.Ext(e.Name) != ".log" }) {
			h.syncer.listed[name] = true
		}
		return nil
	})
	return listing, err
}

// cutShort drops half of a listing, if the server has that fault or leaves meanwhile.
func (h handler) cutShort(listing *schemes.Listing, luck uint64) {
	if oneIn(h.cutsListingOneIn, luck) {
		listing.Entries, listing.Incomplete = listing.Entries[:len(listing.Entries)/2], errors.New("there is a next page")
	}
	if h.server == h.syncer.world.source && h.syncer.leavesAmidListing && len(listing.Entries) > 1 {
		listing.Entries = listing.Entries[:len(listing.Entries)/2]
		h.syncer.leave("", 0)
	}
}

// checkCondition is what a server does with If-None-Match and If-Match.
func (h handler) checkCondition(name string, ifAbsent bool, ifUnchanged *schemes.Info) error {
	n := h.visible(name)
	if !h.checksConditions || n == nil || n.isFolder {
		return nil
	}
	if ifAbsent {
		return fs.ErrExist
	}
	if now := h.describe(n); ifUnchanged != nil && (now.Version != ifUnchanged.Version || now.Size != ifUnchanged.Size || !now.ModTime.Equal(ifUnchanged.ModTime)) {
		return schemes.ErrChanged
	}
	return nil
}

func (h handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	return h.receive(ctx, req, func(name, content string) error {
		if err := h.checkCondition(name, req.IfAbsent, req.IfUnchanged); err != nil {
			return err
		}
		if h.isAway || h.write(h.full(name), content, h.timeFor(req.ModTime)) == nil {
			return schemes.ErrNotDir
		}
		return nil
	})
}

// receive reads the body of an upload, with the run's stalls and the server's faults, and gives it to store.
func (h handler) receive(ctx context.Context, req *schemes.UploadRequest, store func(name, content string) error) error {
	if h.isReadOnly {
		return fs.ErrPermission
	}
	isOwn := isTemporary(nameOf(req.URL))
	if !isOwn && h.syncer.stallsBefore {
		time.Sleep(stall)
	}
	content, err := io.ReadAll(req.Body)
	if err != nil {
		return err
	}
	if !isOwn && h.syncer.stallsAfter {
		time.Sleep(stall)
	}
	return h.do(ctx, "upload", req.URL, func(name string, luck uint64) error {
		if oneIn(h.storesLessOneIn, luck) {
			content = content[:len(content)/2]
			if h.syncer.world.moves && !isOwn && luck>>8%2 == 0 { // only a move reads its copies back, and can notice that
				content = append(content, make([]byte, int(req.Size)-len(content))...)
			}
		}
		if err := store(name, string(content)); err != nil {
			return err
		}
		h.syncer.noteChange(name)
		return nil
	})
}

// timeFor returns the time of a new file for which that one is asked.
func (h handler) timeFor(asked time.Time) time.Time {
	if h.keepsTimes {
		return cmp.Or(asked, h.now())
	}
	return h.now()
}

func (h handler) Remove(ctx context.Context, req *schemes.Request) error {
	return h.do(ctx, "remove", req.URL, func(string, uint64) error { return h.remove(req.URL, req.IfUnchanged) })
}

func (h handler) remove(u *uri.URL, ifUnchanged *schemes.Info) error {
	name := nameOf(u)
	n := h.visible(name)
	switch {
	case n == nil:
		return fs.ErrNotExist
	case n.isFolder && len(h.below(n.path)) > 0:
		return fs.ErrExist
	case !n.isFolder && strings.HasSuffix(u.Path(), "/"):
		return schemes.ErrNotDir
	}
	if err := h.checkCondition(name, false, ifUnchanged); err != nil {
		return err
	}
	h.drop(n)
	h.syncer.noteChange(name)
	return nil
}

// drop removes n and, in a store, the folders that it leaves empty.
func (h handler) drop(n *node) {
	h.removeAll(n.path)
	for above := folderOf(n.path); h.isStore && above != "" && len(h.below(above)) == 0; above = folderOf(above) {
		h.removeAll(above)
	}
}

// folderHandler is like WebDAV.
type folderHandler struct{ handler }

func (h folderHandler) MakeFolder(ctx context.Context, req *schemes.Request) error {
	return h.do(ctx, "mkdir", req.URL, func(name string, _ uint64) error {
		if h.add(h.full(name), true) == nil {
			return schemes.ErrNotDir
		}
		return nil
	})
}

// diskHandler is like SFTP.
type diskHandler struct{ folderHandler }

func (h diskHandler) Rename(ctx context.Context, req *schemes.Request, to *uri.URL) error {
	return h.do(ctx, "rename", req.URL, func(name string, luck uint64) error {
		n, newName := h.visible(name), h.full(nameOf(to))
		old := h.at(newName)
		switch {
		case n == nil:
			return fs.ErrNotExist
		case n.isFolder != strings.HasSuffix(req.URL.Path(), "/"):
			return schemes.ErrIsDir
		case old != nil && req.NoReplace && (h.checksConditions || n.isFolder):
			return fs.ErrExist
		case strings.HasPrefix(h.keyOf(newName), h.keyOf(n.path)+"/"), !isTemporary(name) && oneIn(6, luck): // as between two disks
			return errors.ErrUnsupported
		case old == n:
			return nil
		}
		for _, moved := range append([]*node{n}, h.below(n.path)...) {
			at := newName + moved.path[len(n.path):]
			if moved.isFolder && h.add(at, true) == nil || !moved.isFolder && h.write(at, moved.content, moved.modTime) == nil {
				return schemes.ErrIsDir
			}
		}
		h.removeAll(n.path)
		h.syncer.world.events[map[bool]string{true: "renamed a folder", false: "renamed"}[n.isFolder]] = true
		return nil
	})
}

func (h diskHandler) SetModTime(ctx context.Context, req *schemes.Request, modTime time.Time) error {
	return h.do(ctx, "date", req.URL, func(name string, _ uint64) error {
		if n := h.visible(name); n != nil && h.keepsTimes {
			n.modTime = modTime
		}
		return nil
	})
}

func (s *server) factory(r *syncer) schemes.Factory {
	return func(*schemes.Env) (schemes.Handler, error) {
		switch h := (handler{s, r}); {
		case s.inMem != nil:
			return memHandler{h}, nil
		case s.isStore:
			return h, nil
		case s.canRename:
			return diskHandler{folderHandler{h}}, nil
		default:
			return folderHandler{h}, nil
		}
	}
}

package reconcile_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/mem"
	"github.com/fetch/fetch/uri"
)

// This file makes package mem a server of the model test. It answers each request and checks each
// condition, and the model adds its delays and faults. After a write, the volume is read back from it.

// memStore has the methods of mem's handler.
type memStore interface {
	schemes.Handler
	schemes.Describer
	schemes.Stater
	schemes.Lister
	schemes.Uploader
	schemes.Copier
	schemes.Remover
	schemes.Renamer
}

// withMem puts mem in the place of one or both servers of a world that has no files yet.
func (w *world) withMem() *world {
	if w.overlaps { // the target took some of its ways from the source, and may be a store with no tags
		w.overlaps, w.source.root, w.target = false, "", w.newServer(nil)
	}
	sides := pick(w, "source", "target", "source and target")
	w.logf("mem is the %s, with no overlap", sides)
	for _, s := range []*server{w.source, w.target} {
		if staysAsItIs := s == w.source && sides == "target" || s == w.target && sides == "source"; staysAsItIs {
			s.volume = w.newVolume(s == w.target)
			continue
		}
		h, _ := new(mem.Store).New(new(schemes.Env)) // it never fails
		// It keeps a source's time in metadata, as s3 does.
		*s = server{volume: w.newVolume(false), isStore: true, keepsTimes: true, checksConditions: true, tags: serialTags, isReadOnly: s.isReadOnly}
		s.inMem = h.(memStore)
	}
	return w
}

var memRoot, _ = uri.Parser{Literal: true}.Parse("mem://host/")

func memRequest(key string) *schemes.Request { return &schemes.Request{URL: memRoot.Join(key)} }

func (v *volume) readFromMem(key string) (content string, isThere bool) {
	resp, err := v.inMem.Open(context.Background(), memRequest(key))
	if err != nil {
		return "", false
	}
	data, _ := io.ReadAll(resp.Body) // it is in memory
	return string(data), true
}

// storeInMem passes on a write to the volume, unless that came from mem.
func (v *volume) storeInMem(n *node) {
	if v.inMem == nil {
		return
	}
	if content, isThere := v.readFromMem(n.path); isThere && content == n.content {
		return
	}
	req := &schemes.UploadRequest{Request: *memRequest(n.path), Body: strings.NewReader(n.content), Size: -1}
	if err := v.inMem.Upload(context.Background(), req); err != nil {
		panic(err)
	}
}

func (v *volume) removeFromMem(key string) {
	if v.inMem != nil {
		_ = v.inMem.Remove(context.Background(), memRequest(key)) // it may have gone, or be a folder
	}
}

// memHandler is one run's connection to mem. It embeds no handler, so that the model's own answers cannot stand in for mem's.
type memHandler struct{ h handler }

func (m memHandler) Traits() schemes.Traits { return m.h.inMem.Traits() }

// isAway reports that name is in a folder which has left.
func (m memHandler) isAway(name string) bool { return m.h.at(name) != nil && m.h.visible(name) == nil }

// onObject makes a request that needs the object at u.
func (m memHandler) onObject(ctx context.Context, verb string, u *uri.URL, effect func(name string) error) error {
	return m.h.do(ctx, verb, u, func(name string, _ uint64) error {
		if m.isAway(name) {
			return fs.ErrNotExist
		}
		return effect(name)
	})
}

func (m memHandler) Stat(ctx context.Context, req *schemes.Request) (info schemes.Info, err error) {
	err = m.onObject(ctx, "stat", req.URL, func(string) (err error) {
		info, err = m.h.inMem.Stat(ctx, req)
		return err
	})
	return info, err
}

func (m memHandler) Open(ctx context.Context, req *schemes.Request) (resp *schemes.Response, err error) {
	err = m.onObject(ctx, "open", req.URL, func(name string) (err error) {
		if !isTemporary(name) {
			m.h.syncer.reads++
		}
		resp, err = m.h.inMem.Open(ctx, req)
		return err
	})
	return resp, err
}

func (m memHandler) List(ctx context.Context, req *schemes.Request) (listing *schemes.Listing, err error) {
	h, w := m.h, m.h.syncer.world
	err = h.do(ctx, "list", req.URL, func(_ string, luck uint64) (err error) {
		if listing, err = h.inMem.List(ctx, req); err != nil {
			return err
		}
		listing.Entries = slices.DeleteFunc(listing.Entries, func(e schemes.Info) bool { return h.hidden[nameOf(e.URL)] || m.isAway(nameOf(e.URL)) })
		h.cutShort(listing, luck)
		for _, e := range listing.Entries {
			if h.server == w.source && !e.Mode.IsDir() && path.Ext(e.Name) != ".log" {
				h.syncer.listed[folderOf(nameOf(e.URL))] = true
			}
		}
		if listing.Deep {
			w.events["mem listed deep"] = true
		}
		return nil
	})
	return listing, err
}

// checkFits refuses a key that a volume could not hold beside the others, as the model's own store does.
func (m memHandler) checkFits(name string) error {
	for at := name; at != ""; at = folderOf(at) {
		if n := m.h.at(at); m.h.isAway || n != nil && n.isFolder == (at == name) {
			return schemes.ErrNotDir
		}
	}
	return nil
}

// readBack makes the volume hold what mem does after a write that returned err, and returns that.
// It reads every key, so the oracle also sees a change to one that the write did not name.
func (m memHandler) readBack(event string, err error) error {
	h, w := m.h, m.h.syncer.world
	all := memRequest("")
	all.Deep = true
	listing, listErr := h.inMem.List(context.Background(), all)
	if listErr != nil {
		panic(listErr)
	}
	for _, e := range listing.Entries {
		content, _ := h.readFromMem(e.Name)
		if old, isThere := h.contentAt(e.Name); !isThere || old != content {
			w.demand(h.write(e.Name, content, e.ModTime) != nil, "mem holds %s, which was not to be stored", e.Name)
		}
	}
	for _, n := range h.below("") {
		if _, isThere := h.readFromMem(n.path); !n.isFolder && !isThere {
			h.drop(n)
		}
	}
	switch {
	case err == nil:
		w.events[event] = true
	case errors.Is(err, fs.ErrExist), errors.Is(err, schemes.ErrChanged):
		w.events["mem refused"] = true
	}
	return err
}

func (m memHandler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	return m.h.receive(ctx, req, func(name, content string) error {
		if err := m.checkFits(name); err != nil {
			return err
		}
		received := *req
		received.Body, received.Size = strings.NewReader(content), -1
		return m.readBack("mem stored", m.h.inMem.Upload(ctx, &received))
	})
}

func (m memHandler) Copy(ctx context.Context, req *schemes.CopyRequest) (copied schemes.Info, err error) {
	err = m.h.do(ctx, "copy", req.URL, func(name string, _ uint64) (err error) {
		if err = m.checkFits(name); err != nil {
			return err
		}
		copied, err = m.h.inMem.Copy(ctx, req)
		return m.readBack("mem copied", err)
	})
	return copied, err
}

func (m memHandler) Rename(ctx context.Context, req *schemes.Request, to *uri.URL) error {
	return m.onObject(ctx, "rename", req.URL, func(string) error {
		if err := m.checkFits(nameOf(to)); err != nil {
			return err
		}
		return m.readBack("mem renamed", m.h.inMem.Rename(ctx, req, to))
	})
}

func (m memHandler) Remove(ctx context.Context, req *schemes.Request) error {
	return m.onObject(ctx, "remove", req.URL, func(name string) error {
		err := m.readBack("mem removed", m.h.inMem.Remove(ctx, req))
		if err == nil {
			m.h.syncer.noteChange(name)
		}
		return err
	})
}

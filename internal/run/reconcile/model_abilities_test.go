package reconcile_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/fetch/fetch/schemes"
)

// This file gives the servers of the model test copies of their own, removal in batches, and uploads that resume.

// ableHandler has the methods that every kind of server may have.
type ableHandler struct{ h handler }

func (a ableHandler) Copy(ctx context.Context, req *schemes.CopyRequest) (copied schemes.Info, err error) {
	h := a.h
	err = h.do(ctx, "copy", req.URL, func(name string, luck uint64) error {
		source := h.visible(nameOf(req.From))
		switch {
		case oneIn(4, luck):
			return &schemes.StatusError{Code: 501, Message: "no copies here"}
		case source == nil || source.isFolder:
			return fs.ErrNotExist
		}
		if err := cmp.Or(h.checkCondition(nameOf(req.From), false, &req.Source), h.checkCondition(name, req.IfAbsent, req.IfUnchanged)); err != nil {
			return err
		}
		n := h.write(h.full(name), source.content, h.timeFor(req.ModTime))
		if n == nil {
			return schemes.ErrNotDir
		}
		if copied = h.describe(n); !h.checksConditions {
			copied.Size = -1
		}
		if h.syncer.world.events["copied"] = true; oneIn(8, luck>>8) {
			return &schemes.TransientError{Err: errors.New("the reply was lost")}
		}
		return nil
	})
	return copied, err
}

// uploadInHalves stores the first half of a file in a request of its own, and continues from that after a crash.
func (a ableHandler) uploadInHalves(ctx context.Context, req *schemes.UploadRequest) error {
	h, w := a.h, a.h.syncer.world
	if req.Journal == nil || req.Size < 2 || isTemporary(nameOf(req.URL)) {
		return h.Upload(ctx, req)
	}
	notes := req.Journal.Notes()
	if len(notes) > 0 {
		req.Journal.Reuse(req.Size / 2)
	}
	half := make([]byte, req.Size/2)
	if _, err := io.ReadFull(req.Body, half); err != nil {
		return err
	}
	err := h.do(ctx, "half", req.URL, func(string, uint64) error {
		if len(notes) == 0 {
			w.versions++
			notes = []string{fmt.Sprint(w.seed, " ", w.versions)}
			req.Journal.Add(notes[0])
			w.unfinished[notes[0]] = string(half)
			if h.syncer.crashesAmidUpload {
				h.syncer.crash()
			}
		} else if w.unfinished[notes[0]] != string(half) {
			w.events["restarted"] = true
			return schemes.ErrCannotResume
		}
		return nil
	})
	if err != nil {
		return err
	}
	rest := *req
	rest.Body = io.MultiReader(bytes.NewReader(half), req.Body)
	err = h.Upload(ctx, &rest)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil || !h.syncer.hasCrashed {
		delete(w.unfinished, notes[0])
		req.Journal.Clear()
	}
	return err
}

func (a ableHandler) Discard(ctx context.Context, req *schemes.Request, notes []string) error {
	return a.h.do(ctx, "discard", req.URL, func(string, uint64) error {
		delete(a.h.syncer.world.unfinished, notes[0])
		return nil
	})
}

type ableStore struct {
	handler
	ableHandler
}

func (s ableStore) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	return s.uploadInHalves(ctx, req)
}

// RemoveBatch refuses some keys, and leaves others out of its reply.
func (s ableStore) RemoveBatch(ctx context.Context, req *schemes.Request, files []schemes.Removal) (errs []error, err error) {
	err = s.do(ctx, "batch", req.URL, func(_ string, luck uint64) error {
		s.syncer.world.events["batch"] = true
		for i, f := range files {
			switch luck := luck >> i; {
			case strings.HasSuffix(f.URL.Path(), "/"):
				errs = append(errs, nil)
			case s.cutsListingOneIn > 0 && oneIn(5, luck):
				errs = append(errs, fs.ErrPermission)
			case oneIn(7, luck):
				errs = append(errs, schemes.ErrUnconfirmed)
			default:
				errs = append(errs, s.remove(f.URL, f.IfUnchanged))
			}
		}
		return nil
	})
	return errs, err
}

type ableDisk struct {
	diskHandler
	ableHandler
}

func (d ableDisk) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	return d.uploadInHalves(ctx, req)
}

type ableWeb struct {
	folderHandler
	ableHandler
}

func (s *server) ableFactory(r *syncer) schemes.Factory {
	return func(*schemes.Env) (schemes.Handler, error) {
		switch h := (handler{s, r}); {
		case s.inMem != nil:
			return memHandler{h}, nil
		case s.isStore:
			return ableStore{h, ableHandler{h}}, nil
		case s.canRename:
			return ableDisk{diskHandler{folderHandler{h}}, ableHandler{h}}, nil
		default:
			return ableWeb{folderHandler{h}, ableHandler{h}}, nil
		}
	}
}

package iofs

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"hash/maphash"
	"io"
	"io/fs"
	"sync"
)

// maxRemembered bounds the memory for a file system whose names come and go.
const maxRemembered = 1 << 16

// hashes gives the SHA-256 of files, and works it out again only for one that changed.
type hashes struct {
	fsys fs.FS
	// immutable says that no file can change.
	immutable bool
	seed      maphash.Seed

	// mu guards known.
	mu    sync.Mutex
	known map[string]hashed
}

type hashed struct {
	sum string
	// fingerprint is many times quicker to check, but means nothing to another process.
	fingerprint uint64
}

func newHashes(fsys fs.FS) *hashes {
	h := &hashes{fsys: fsys, seed: maphash.MakeSeed(), known: map[string]hashed{}}
	switch fsys.(type) {
	case embed.FS, *embed.FS:
		h.immutable = true
	}
	return h
}

func (h *hashes) of(ctx context.Context, name string, alive func()) (string, error) {
	old, isKnown := h.recall(name)
	if isKnown && h.immutable {
		return old.sum, nil
	}
	if isKnown {
		fingerprint, err := h.scan(ctx, name, io.Discard, alive)
		if err != nil {
			return "", err
		}
		if fingerprint == old.fingerprint {
			return old.sum, nil
		}
	}
	hash := sha256.New()
	fingerprint, err := h.scan(ctx, name, hash, alive)
	if err != nil {
		return "", err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	h.remember(name, hashed{sum: sum, fingerprint: fingerprint})
	return sum, nil
}

// scan copies a file to w, and returns its fingerprint.
func (h *hashes) scan(ctx context.Context, name string, w io.Writer, alive func()) (uint64, error) {
	body, err := openBody(ctx, h.fsys, name, 0, alive)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	var fingerprint maphash.Hash
	fingerprint.SetSeed(h.seed)
	_, err = io.Copy(io.MultiWriter(w, &fingerprint), body)
	return fingerprint.Sum64(), err
}

func (h *hashes) recall(name string) (hashed, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	old, ok := h.known[name]
	return old, ok
}

func (h *hashes) remember(name string, now hashed) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.known) >= maxRemembered {
		clear(h.known)
	}
	h.known[name] = now
}

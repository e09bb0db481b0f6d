package hf

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

var commitID = lazyregexp.New(`^[0-9a-f]{40}$`)

// Permalink returns req.URL with this run's commit as its revision.
func (h *handler) Permalink(ctx context.Context, req *schemes.Request) (*uri.URL, error) {
	n, err := parseName(h.endpoint, req.URL)
	if err != nil {
		return nil, err
	}
	commit, err := h.pinCommit(ctx, req, n)
	if err != nil {
		return nil, err
	}
	repo, _, _ := strings.Cut(strings.TrimSuffix(n.root, "/"), "@")
	path := strings.TrimPrefix(store.KeyOf(req.URL), strings.TrimSuffix(n.root, "/"))
	return uri.Parser{Literal: true}.Resolve(nil, req.URL.Scheme()+"://"+req.URL.Host()+"/"+repo+"@"+commit+path)
}

// pinCommit returns the commit at which this run reads n's revision.
func (h *handler) pinCommit(ctx context.Context, req *schemes.Request, n name) (string, error) {
	if commitID().MatchString(n.revision) {
		return n.revision, nil
	}
	if pinned := req.Pin(n.revisionURL().String(), ""); pinned != "" {
		return pinned, nil
	}
	return h.askCommit(ctx, req, n)
}

// askCommit is pinCommit, but always shows that the revision exists.
func (h *handler) askCommit(ctx context.Context, req *schemes.Request, n name) (string, error) {
	// By default the reply also names every file.
	u := n.revisionURL().WithParams(uri.Param{Name: "expand", Value: "sha"})
	reply, err := h.Call(ctx, req, h.newCall(req, http.MethodGet, u).compose)
	if err != nil {
		return "", err
	}
	var revision struct{ SHA string }
	err = json.Unmarshal(reply.Body, &revision)
	if err != nil || !commitID().MatchString(revision.SHA) {
		return "", &schemes.StatusError{Message: "the reply from " + n.hub.Origin() + " names no commit, as a hub's would"}
	}
	return req.Pin(n.revisionURL().String(), revision.SHA), nil
}

// Package hf reads the repositories of the Hugging Face hub:
//
//	hf://[datasets/|spaces/]OWNER/REPO[@REVISION]/PATH
//
// A call, or a batch, reads each revision at one commit. Large files come from the
// hub's CDN by a redirect, so the client must also allow https. The scheme is opt-in:
//
//	registry.Register("hf", hf.Config{}.New)
package hf

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"sync"

	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
)

// Config configures the handler. The zero value finds its settings as the hub's own tools do.
type Config struct {
	// Endpoint replaces https://huggingface.co. By default HF_ENDPOINT does.
	Endpoint string

	// Token is an access token, which goes to the endpoint alone. The default is
	// HF_TOKEN, or else the file that "hf auth login" saves.
	Token string
}

// New is the [schemes.Factory] for hf URLs. The token is read at the first request.
func (c Config) New(env *schemes.Env) (schemes.Handler, error) {
	return &handler{
		Client:      store.New(env),
		endpoint:    cmp.Or(c.Endpoint, os.Getenv("HF_ENDPOINT"), "https://huggingface.co"),
		credentials: sync.OnceValue(func() store.Credentials { return c.credentials(env) }),
	}, nil
}

type handler struct {
	*store.Client
	endpoint    string
	credentials func() store.Credentials
}

func (h *handler) Traits() schemes.Traits {
	traits := store.Traits(h.endpoint)
	traits.ManyConnections = false // the hub is shared, and limits each user's requests
	return traits
}

func (h *handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	get, err := h.callForFile(ctx, req, http.MethodGet)
	if err != nil {
		return nil, err
	}
	resp, err := h.Get(ctx, req, get.compose)
	if err != nil {
		return nil, get.annotateRedirect(err)
	}
	if err := get.checkCommit(resp.Info.Header); err != nil {
		resp.Body.Close()
		return nil, err
	}
	get.identify(&resp.Info)
	resp.Steady = true // a commit never changes
	return resp, nil
}

func (h *handler) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	head, err := h.callForFile(ctx, req, http.MethodHead)
	if errors.Is(err, schemes.ErrIsDir) {
		return schemes.Info{Size: -1, Mode: fs.ModeDir}, nil
	}
	if err != nil {
		return schemes.Info{}, err
	}
	info, err := h.Head(ctx, req, head.compose)
	if err != nil {
		return head.describeFromRedirect(err)
	}
	head.identify(&info)
	return info, head.checkCommit(info.Header)
}

// callForFile prepares to ask for a file at the run's commit.
func (h *handler) callForFile(ctx context.Context, req *schemes.Request, method string) (*call, error) {
	n, err := parseName(h.endpoint, req.URL)
	switch {
	case err != nil:
		return nil, err
	case len(n.path) == 0:
		_, err = h.askCommit(ctx, req, n)
		return nil, cmp.Or(err, schemes.ErrIsDir)
	case n.endsInSlash:
		return nil, errNoSuchPath
	}
	commit, err := h.pinCommit(ctx, req, n)
	if err != nil {
		return nil, err
	}
	c := h.newCall(req, method, n.fileURL(commit))
	c.commit = commit
	return c, nil
}

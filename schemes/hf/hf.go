// Package hf reads the repositories and buckets of the Hugging Face hub:
//
//	hf://[datasets/|spaces/]OWNER/REPO[@REVISION]/PATH
//	hf://buckets/OWNER/NAME/PATH
//
// A call, or a batch, reads each revision at one commit. A bucket has no commits, so there
// only each file is held to one version. Large files come from the hub's CDN by a redirect,
// so the client must also allow https. The scheme is opt-in:
//
//	registry.Register("hf", hf.Config{}.New)
package hf

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/internal/format/textfile"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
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
		endpoint:    cmp.Or(c.Endpoint, store.Variable(env, "HF_ENDPOINT"), "https://huggingface.co"),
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
	resp.Steady = resp.Steady || !get.inBucket // a commit never changes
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

// callForFile prepares to ask for a file: in a repository, at the run's commit.
func (h *handler) callForFile(ctx context.Context, req *schemes.Request, method string) (*call, error) {
	n, err := parseName(h.endpoint, req.URL)
	switch {
	case err != nil:
		return nil, err
	case len(n.path) == 0:
		err = h.checkExists(ctx, req, n)
		return nil, cmp.Or(err, schemes.ErrIsDir)
	case n.endsInSlash:
		return nil, errNoSuchPath
	case n.isBucket():
		return h.newBucketCall(req, method, n.bucketFileURL()), nil
	}
	commit, err := h.pinCommit(ctx, req, n)
	if err != nil {
		return nil, err
	}
	c := h.newCall(req, method, n.fileURL(commit))
	c.commit = commit
	return c, nil
}

// checkExists asks whether n's bucket, or its revision of a repository, is there.
func (h *handler) checkExists(ctx context.Context, req *schemes.Request, n name) (err error) {
	if n.isBucket() {
		_, err = h.listBucket(ctx, req, n)
	} else {
		_, err = h.askCommit(ctx, req, n)
	}
	return err
}

var commitID = lazyregexp.New(`^[0-9a-f]{40}$`)

// Permalink returns req.URL with this run's commit as its revision. A bucket keeps no old versions, so its URL stays as it is.
func (h *handler) Permalink(ctx context.Context, req *schemes.Request) (*uri.URL, error) {
	n, err := parseName(h.endpoint, req.URL)
	if err != nil {
		return nil, err
	}
	if n.isBucket() {
		return req.URL, nil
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

func (c Config) credentials(env *schemes.Env) store.Credentials {
	switch {
	case c.Token != "":
		return bearer(store.FromConfig, textfile.Trim(c.Token), nil)
	case env.NoAmbientCredentials:
		return store.Credentials{}
	case slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN"))):
		return store.Credentials{Login: store.Login{Searched: "HF_TOKEN or the token file, which HF_HUB_DISABLE_IMPLICIT_TOKEN turns off"}}
	}
	for _, variable := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"} {
		if token := textfile.Trim(os.Getenv(variable)); token != "" {
			return bearer(store.Login{Source: variable, Ambient: true}, token, nil)
		}
	}
	path, err := tokenPath()
	if err != nil {
		return store.Credentials{Login: store.Login{Searched: "HF_TOKEN"}}
	}
	token, err := readFirstLine(path)
	if token == "" && err == nil {
		return store.Credentials{Login: store.Login{Searched: "HF_TOKEN or " + path}}
	}
	return bearer(store.Login{Source: path, Ambient: true}, token, err)
}

// bearer returns credentials that send token, or fail with err. With neither, they send nothing.
func bearer(login store.Login, token string, err error) store.Credentials {
	if token == "" && err == nil {
		return store.Credentials{Login: login}
	}
	return login.Bearer(func(context.Context) (string, error) { return token, err })
}

// tokenPath fails if it would be in the home folder, and there is none.
func tokenPath() (string, error) {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache")
	folder := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cache, "huggingface"))
	path := cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(folder, "token"))
	below, isInHome := strings.CutPrefix(filepath.ToSlash(path), "~/")
	if !isInHome {
		return path, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, below), err
}

// readFirstLine returns the first line that is not blank, or "" for a missing file.
func readFirstLine(path string) (string, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	for line, err := range textfile.Lines(file) {
		if text := textfile.Trim(line.Text); text != "" || err != nil {
			return text, err
		}
	}
	return "", nil
}

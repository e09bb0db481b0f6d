// Package az handles az://CONTAINER/BLOB, on Azure Blob Storage.
//
// It is opt-in:
//
//	registry.Register("az", az.Config{}.New)
//
// To give one call other credentials or another endpoint, pass a [Config]'s New to fetch.WithHandler.
package az

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Config configures the handler. The zero value reads AZURE_STORAGE_CONNECTION_STRING, or
// else AZURE_STORAGE_ACCOUNT with AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_KEY. With no key or
// SAS it logs in by Entra ID: a service principal, workload identity, a managed identity, or `az login`.
type Config struct {
	// Account names the storage account, and Endpoint is its URL, such as "https://NAME.blob.core.usgovcloudapi.net".
	// Either is enough. The key or SAS of the variables is used only if they name the same account, or none.
	Account, Endpoint string

	// ConnectionString overrides all those variables, and turns Entra ID off. For a public container,
	// or with Token, "AccountName=NAME" is enough.
	ConnectionString string

	// Token gives a bearer token of Microsoft Entra, in place of a key or SAS. It is asked
	// before each request, so it must be safe for concurrent use, and should cache its answer.
	Token func(ctx context.Context) (string, error)
}

// New is the [schemes.Factory] for az URLs. A mistake in the settings fails only those.
func (c Config) New(env *schemes.Env) (schemes.Handler, error) {
	h := &handler{Client: store.New(env)}
	h.settingsErr = h.configure(c, env)
	return h, nil
}

func (h *handler) configure(c Config, env *schemes.Env) error {
	s, login, err := c.settings(env)
	if err != nil {
		return err
	}
	if h.endpoint, err = s.address(); err != nil {
		return err
	}
	switch {
	case c.Token != nil:
		h.credentials = store.FromConfig.Bearer(c.Token)
	case login.Ambient && env.NoAmbientCredentials:
	case s.sas != "", s.key != "":
		h.credentials, err = s.credentials(login)
		h.keyed = s
	case !login.Ambient: // the string may be a stranger's, whose endpoint must not get this machine's token
		h.credentials.Login.Searched = login.Source
	case store.ExposesToken(h.endpoint.String()):
		h.credentials = store.NoTokenOverHTTP
	default:
		h.credentials = h.entra.credentials(env, h.endpoint)
	}
	return err
}

type handler struct {
	*store.Client
	endpoint    *uri.URL
	credentials store.Credentials
	// keyed is zero unless the credentials are a key or a SAS.
	keyed       settings
	entra       entraLogin
	settingsErr error
	// lacksBlockCopy says that the store has no Put Block From URL, as Azurite has not.
	lacksBlockCopy atomic.Bool
}

func (h *handler) Traits() schemes.Traits {
	if h.settingsErr != nil {
		return store.Traits("")
	}
	traits := store.Traits(h.endpoint.String())
	traits.MaxRemovals = maxRemovals
	return traits
}

// isFolder reports the empty blob by which a hierarchical account keeps a folder.
func isFolder(info schemes.Info) bool {
	return strings.EqualFold(info.Header.Get("X-Ms-Meta-Hdi_isfolder"), "true")
}

func (h *handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	resp, err := h.Get(ctx, req, h.compose(ctx, req, call{header: store.IfMatch(req), follows: true}))
	if err != nil {
		return nil, err
	}
	if isFolder(resp.Info) {
		resp.Body.Close()
		return nil, schemes.ErrIsDir
	}
	metadata.Read(&resp.Info)
	return resp, nil
}

func (h *handler) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	info, err := h.describe(ctx, req)
	if folder, isMarker := strings.CutSuffix(store.KeyOf(req.URL), "/"); isMarker && errors.Is(err, fs.ErrNotExist) {
		return h.describeFolder(ctx, *req, folder, err)
	}
	return info, err
}

// describeFolder asks for a folder's blob, whose name ends in no slash. It is all that an empty folder has.
func (h *handler) describeFolder(ctx context.Context, req schemes.Request, key string, missing error) (info schemes.Info, err error) {
	req.URL, err = blobURL(req.URL.Scheme(), req.URL.Host(), key)
	if err != nil || key == "" {
		return schemes.Info{}, missing
	}
	info, err = h.describe(ctx, &req)
	if err == nil && !info.Mode.IsDir() {
		return schemes.Info{}, missing
	}
	return info, err
}

func (h *handler) describe(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	info, err := h.Head(ctx, req, h.compose(ctx, req, call{method: http.MethodHead, follows: true}))
	metadata.Read(&info)
	if isFolder(info) {
		info = store.Describe(bucketlist.Item{IsFolder: true})
	}
	return info, err
}

func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	query := []uri.Param{{Name: "restype", Value: "container"}, {Name: "comp", Value: "list"}, {Name: "include", Value: "metadata"}}
	list := call{method: http.MethodGet, toContainer: true, query: append(query, store.PageQuery(req)...)}
	return h.Client.List(ctx, req, h.compose(ctx, req, list), bucketlist.ReadAzure)
}

func (h *handler) Remove(ctx context.Context, req *schemes.Request) error {
	condition := web.ConditionOf(req)
	_, err := h.send(ctx, req, call{method: http.MethodDelete, header: condition.Header()})
	if isMarkerGone := err == nil || errors.Is(err, fs.ErrNotExist); isMarkerGone && strings.HasSuffix(req.URL.Path(), "/") {
		return h.removeFolderBlob(ctx, *req, err)
	}
	return explain(condition, err)
}

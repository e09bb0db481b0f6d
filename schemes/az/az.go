// Package az handles az://CONTAINER/BLOB, on Azure Blob Storage.
//
// It is opt-in:
//
//	registry.Register("az", az.Config{}.New)
package az

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Config configures the handler. The zero value reads AZURE_STORAGE_CONNECTION_STRING, or
// else AZURE_STORAGE_ACCOUNT with AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_KEY.
type Config struct {
	// ConnectionString overrides all those variables. For a public container,
	// or with Token, "AccountName=NAME" is enough.
	ConnectionString string

	// Token gives a bearer token of Microsoft Entra, in place of a key or SAS. It is asked
	// before each request, so it must be safe for concurrent use, and should cache its answer.
	Token func(ctx context.Context) (string, error)
}

// New is the [schemes.Factory] for az URLs. A mistake in the settings fails only those.
func (c Config) New(env *schemes.Env) (schemes.Handler, error) {
	h := &handler{Client: store.New(env)}
	s, login := c.settings()
	h.endpoint, h.settingsErr = s.address()
	if h.settingsErr == nil {
		h.credentials, h.settingsErr = c.credentials(env, s, login)
	}
	return h, nil
}

type handler struct {
	*store.Client
	endpoint    *uri.URL
	credentials store.Credentials
	settingsErr error
}

func (h *handler) Traits() schemes.Traits {
	if h.settingsErr != nil {
		return store.Traits("")
	}
	return store.Traits(h.endpoint.String())
}

// isFolder reports the empty blob by which a hierarchical account keeps a folder.
func isFolder(info schemes.Info) bool {
	return strings.EqualFold(info.Header.Get("X-Ms-Meta-Hdi_isfolder"), "true")
}

func (h *handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	resp, err := h.Get(ctx, req, h.compose(req, call{header: store.IfMatch(req), follows: true}))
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
	info, err := h.Head(ctx, req, h.compose(req, call{method: http.MethodHead, follows: true}))
	metadata.Read(&info)
	if isFolder(info) {
		info = store.Describe(bucketlist.Item{IsFolder: true})
	}
	return info, err
}

func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	query := []uri.Param{{Name: "restype", Value: "container"}, {Name: "comp", Value: "list"}, {Name: "include", Value: "metadata"}}
	list := call{method: http.MethodGet, toContainer: true, query: append(query, store.PageQuery(req)...)}
	return h.Client.List(ctx, req, h.compose(req, list), bucketlist.ReadAzure)
}

func (h *handler) Remove(ctx context.Context, req *schemes.Request) error {
	condition := web.ConditionOf(req)
	_, err := h.send(ctx, req, call{method: http.MethodDelete, header: condition.Header()})
	return condition.Explain(err)
}

// This is Azurite's account, whose key Microsoft publishes.
const (
	developmentName = "devstoreaccount1"
	developmentKey  = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
)

// settings are the parts of a connection string that matter to blobs.
type settings struct{ name, key, sas, endpoint, protocol, suffix string }

func parseConnectionString(text string) settings {
	values := map[string]string{}
	for pair := range strings.SplitSeq(strings.Trim(text, "\"' \t\r\n"), ";") {
		name, value, _ := strings.Cut(pair, "=")
		values[strings.ToLower(strings.TrimSpace(name))] = strings.TrimSpace(value)
	}
	if strings.EqualFold(values["usedevelopmentstorage"], "true") {
		return development(cmp.Or(values["developmentstorageproxyuri"], "http://127.0.0.1"))
	}
	return settings{
		name: values["accountname"], key: values["accountkey"], sas: values["sharedaccesssignature"],
		endpoint: values["blobendpoint"], protocol: values["defaultendpointsprotocol"], suffix: values["endpointsuffix"],
	}
}

// development returns Azurite's settings. It takes only the scheme and host of server, as Microsoft's libraries do.
func development(server string) settings {
	s := settings{name: developmentName, key: developmentKey, endpoint: server}
	if u, err := url.Parse(server); err == nil {
		s.endpoint = u.Scheme + "://" + net.JoinHostPort(u.Hostname(), "10000") + "/" + developmentName
	}
	return s
}

// settings returns the account's settings, and where their credentials, if any, came from.
func (c Config) settings() (settings, store.Login) {
	if c.ConnectionString != "" {
		return parseConnectionString(c.ConnectionString), store.FromConfig
	}
	variable := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	if text := variable("AZURE_STORAGE_CONNECTION_STRING"); text != "" {
		return parseConnectionString(text), store.Login{Source: "AZURE_STORAGE_CONNECTION_STRING", Ambient: true}
	}
	s := settings{name: variable("AZURE_STORAGE_ACCOUNT"), key: variable("AZURE_STORAGE_KEY"), sas: variable("AZURE_STORAGE_SAS_TOKEN")}
	if s.sas != "" {
		return s, store.Login{Source: "AZURE_STORAGE_SAS_TOKEN", Ambient: true}
	}
	return s, store.Login{Source: "AZURE_STORAGE_KEY", Ambient: true}
}

func (s settings) address() (*uri.URL, error) {
	switch {
	case s.endpoint != "":
		return store.ParseEndpoint("BlobEndpoint", s.endpoint)
	case s.name == "":
		return nil, fault.Invalid("no storage account is named; set AZURE_STORAGE_ACCOUNT, or AccountName in AZURE_STORAGE_CONNECTION_STRING")
	case strings.Trim(strings.ToLower(s.name), "abcdefghijklmnopqrstuvwxyz0123456789") != "":
		return nil, fault.Invalid("the name of a storage account has only letters and digits")
	}
	return store.ParseEndpoint("the account's address", cmp.Or(s.protocol, "https")+"://"+s.name+".blob."+cmp.Or(s.suffix, "core.windows.net"))
}

// credentials returns those that s holds, which came from login, unless c has a token.
func (c Config) credentials(env *schemes.Env, s settings, login store.Login) (found store.Credentials, err error) {
	switch {
	case c.Token != nil:
		found = store.FromConfig.Bearer(c.Token)
	case login.Ambient && env.NoAmbientCredentials:
	case s.sas != "":
		found.Login = login
		found.Sign, err = withSAS(s.sas)
	case s.key != "":
		found.Login = login
		found.Sign, err = withSharedKey(s.name, s.key)
	case login.Ambient:
		found.Login.Searched = "AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_SAS_TOKEN or AZURE_STORAGE_KEY"
	default:
		found.Login.Searched = login.Source
	}
	if err != nil {
		return found, login.Unusable(err)
	}
	return found, nil
}

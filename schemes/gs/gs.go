// Package gs handles gs://BUCKET/KEY, on the JSON API of Google Cloud Storage.
//
// It is opt-in, since it links Google's credential chain:
//
//	registry.Register("gs", gs.Config{}.New)
//
// To give one call other credentials or another endpoint, pass a [Config]'s New to fetch.WithHandler.
package gs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"html"
	"net/http"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/fetch/fetch/internal/base/digest"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Config configures the handler. The zero value finds its settings as Google's libraries do.
type Config struct {
	// Endpoint replaces https://storage.googleapis.com. By default STORAGE_EMULATOR_HOST
	// does, which also turns ambient credentials off.
	Endpoint string

	// CredentialsFile is the path of a key or login in JSON, in place of GOOGLE_APPLICATION_CREDENTIALS.
	// With one, STORAGE_EMULATOR_HOST is ignored. Like all the user's files, it is not read where the policy forbids ambient credentials.
	CredentialsFile string

	// Key is the text of a service account's key file, in place of any file. Other types of
	// credentials are refused, since they can name files to read and programs to run.
	Key string

	// Project is the one whose buckets "gs://" lists, in place of GOOGLE_CLOUD_PROJECT or the credentials' own.
	Project string

	// Token gives an OAuth access token. It is asked before each request, so it must be safe
	// for concurrent use, and should cache its answer. The default is the application
	// default credentials.
	Token func(ctx context.Context) (string, error)
}

const googleEndpoint = "https://storage.googleapis.com"

// New is the [schemes.Factory] for gs URLs. The credentials are read at the first request.
func (c Config) New(env *schemes.Env) (schemes.Handler, error) {
	if env.NoAmbientSettings && c.CredentialsFile != "" {
		return nil, store.ErrNeedsFile("CredentialsFile")
	}
	endpoint, emulator := c.Endpoint, store.Variable(env, "STORAGE_EMULATOR_HOST")
	isEmulated := endpoint == "" && c.CredentialsFile == "" && c.Key == "" && emulator != ""
	if isEmulated {
		endpoint = emulatorEndpoint(emulator)
	}
	return &handler{
		Client: store.New(env), endpoint: cmp.Or(endpoint, googleEndpoint),
		account:     account{config: c, env: env, isEmulated: isEmulated},
		credentials: sync.OnceValue(func() store.Credentials { return c.credentials(env, endpoint, isEmulated) }),
	}, nil
}

// emulatorEndpoint drops the API's path, which some of Google's libraries want in the variable.
func emulatorEndpoint(host string) string {
	host = strings.TrimSuffix(strings.TrimSuffix(host, "/"), "/storage/v1")
	if strings.Contains(host, "://") {
		return host
	}
	return "http://" + host
}

type handler struct {
	*store.Client
	endpoint    string
	account     account
	credentials func() store.Credentials
}

func (h *handler) Traits() schemes.Traits { return store.Traits(h.endpoint) }

func (h *handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	u, err := h.objectURL(req.URL)
	if err != nil {
		return nil, err
	}
	query := []uri.Param{{Name: "alt", Value: "media"}}
	if generation := store.Pinned(req); generation != "" {
		// Asking for the generation itself would resume an old one, in a bucket that keeps them.
		query = append(query, uri.Param{Name: pinName, Value: generation})
	}
	// An object that is stored in gzip is unpacked for those who do not accept it.
	get := web.Message{URL: u.WithParams(query...), Header: http.Header{"Accept-Encoding": {"gzip"}}}
	resp, err := h.Get(ctx, req, h.compose(ctx, req, get))
	if err == nil && isPackedInTransit(resp.Info.Header) {
		resp.Body.Close()
		get.Header.Set("Accept-Encoding", "identity")
		resp, err = h.Get(ctx, req, h.compose(ctx, req, get))
	}
	if err != nil {
		return nil, err
	}
	resp.Info.Version = resp.Info.Header.Get("X-Goog-Generation")
	resp.Steady = resp.Info.Version != ""
	return resp, nil
}

func isPackedInTransit(header http.Header) bool {
	return header.Get("Content-Encoding") == "gzip" && header.Get("X-Goog-Stored-Content-Encoding") == "identity"
}

func (h *handler) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	u, err := h.objectURL(req.URL)
	if err != nil {
		return schemes.Info{}, err
	}
	reply, err := h.send(ctx, req, web.Message{Method: http.MethodGet, URL: u})
	if err != nil {
		return schemes.Info{}, err
	}
	described, err := readResource(reply.Body)
	return described.info(), err
}

func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	objects, _, err := h.objectsURL(req.URL)
	if err != nil {
		return nil, err
	}
	query := append(store.PageQuery(req), uri.Param{Name: "fields", Value: pageFields})
	return h.Client.List(ctx, req, h.compose(ctx, req, web.Message{Method: http.MethodGet, URL: objects.WithParams(query...)}), readPage)
}

func (h *handler) Remove(ctx context.Context, req *schemes.Request) error {
	u, err := h.objectURL(req.URL)
	if err != nil {
		return err
	}
	condition := web.ConditionOf(req)
	_, err = h.send(ctx, req, web.Message{Method: http.MethodDelete, URL: u.WithParams(paramsOf(condition)...)})
	return condition.Explain(err)
}

const pinName = "ifGenerationMatch"

// paramsOf returns the query by which the store checks a condition. Generation 0 stands for no object.
func paramsOf(condition web.Condition) []uri.Param {
	switch {
	case condition.Absent:
		return []uri.Param{{Name: pinName, Value: "0"}}
	case condition.Version != "":
		return []uri.Param{{Name: pinName, Value: condition.Version}}
	}
	return nil
}

func (h *handler) parseEndpoint() (*uri.URL, error) {
	return store.ParseEndpoint("the endpoint of Google Cloud Storage", h.endpoint)
}

// objectsURL returns that of the objects in u's bucket, below the path of an API, and u's key.
func (h *handler) objectsURL(u *uri.URL, api ...string) (objects *uri.URL, key string, err error) {
	name, err := store.Name(u)
	if err != nil {
		return nil, "", err
	}
	endpoint, err := h.parseEndpoint()
	if err != nil {
		return nil, "", err
	}
	return endpoint.Join(append(api, "storage", "v1", "b", name.Bucket, "o")...), name.Key, nil
}

func (h *handler) objectURL(u *uri.URL) (*uri.URL, error) {
	objects, key, err := h.objectsURL(u)
	if err = cmp.Or(err, checkKey(key)); err != nil {
		return nil, err
	}
	return objects.Join(key), nil
}

func checkKey(key string) error {
	switch {
	case key == "." || key == "..":
		return fault.Invalid("no object can be named %q", key)
	case !utf8.ValidString(key): // JSON would make another key of it
		return fault.Invalid("an object's name must be UTF-8")
	}
	return nil
}

func (h *handler) send(ctx context.Context, req *schemes.Request, m web.Message) (store.Reply, error) {
	return h.Call(ctx, req, h.compose(ctx, req, m))
}

// compose adds to m the credentials, and the reading of a refusal.
func (h *handler) compose(ctx context.Context, req *schemes.Request, m web.Message) store.Compose {
	signer := h.credentials().Signer(req, h)
	m.Accepted = signer.Accepted
	m.Sign = func(r *http.Request) error {
		store.DropWriteFields(r, metadataPrefix, kmsKeyField, storageClassField)
		return signer.Sign(r)
	}
	m.ReadError = func(resp *http.Response, body []byte, standard error) error {
		return signer.Refused(ctx, resp, refusal(resp, body, standard, signer.Login()), resp.StatusCode == http.StatusNotFound)
	}
	return func() (web.Message, error) { return m, nil }
}

func refusal(resp *http.Response, body []byte, standard error, login store.Login) error {
	isPinned := resp.Request.Method == http.MethodGet && resp.Request.URL.Query().Has(pinName)
	r := store.Refusal{Standard: standard, Reason: readReason(resp, body), Login: login, Pinned: isPinned}
	if resp.StatusCode == http.StatusUnauthorized && login.Source != "" {
		r.Meaning.Kind = schemes.ErrLogin
	}
	return r.Err()
}

// readReason also takes plain text, in which a request for an object's bytes is refused.
func readReason(resp *http.Response, body []byte) store.Reason {
	var stated struct{ Error struct{ Message string } }
	if json.Unmarshal(body, &stated) == nil {
		return store.Reason{Message: stated.Error.Message}
	}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("<")) || resp.Header.Get("Content-Encoding") != "" {
		return store.ReadXMLReason(body)
	}
	return store.Reason{Message: html.UnescapeString(string(body))}
}

// pageFields leaves most of a listing's bytes out.
const pageFields = "kind,nextPageToken,prefixes,items(name,size,updated,generation,contentType,crc32c)"

// storageClassField is the name that Google's XML API has for it.
const storageClassField = "X-Goog-Storage-Class"

// attributes are what an upload says of its object.
type attributes struct {
	Name               string            `json:"name"`
	ContentType        string            `json:"contentType,omitempty"`
	ContentEncoding    string            `json:"contentEncoding,omitempty"`
	ContentLanguage    string            `json:"contentLanguage,omitempty"`
	ContentDisposition string            `json:"contentDisposition,omitempty"`
	CacheControl       string            `json:"cacheControl,omitempty"`
	StorageClass       string            `json:"storageClass,omitempty"`
	Metadata           map[string]string `json:"metadata,omitempty"`
}

// resource describes a stored object.
type resource struct {
	attributes
	CRC32C, KMSKeyName string
	Size, Generation   json.Number
	Updated            time.Time
}

// info describes the object, with the headers that it is stored with. A reply with its bytes may have others.
func (r resource) info() schemes.Info {
	info := store.Describe(r.item())
	info.Header, info.Metadata = http.Header{}, map[string]string{}
	key, _, _ := strings.Cut(r.KMSKeyName, "/cryptoKeyVersions/") // a write may not name a version
	for name, value := range map[string]string{
		"Content-Encoding": r.ContentEncoding, "Content-Language": r.ContentLanguage,
		"Content-Disposition": r.ContentDisposition, "Cache-Control": r.CacheControl, storageClassField: r.StorageClass, kmsKeyField: key,
	} {
		if value != "" {
			info.Header.Set(name, value)
		}
	}
	for name, value := range r.Metadata {
		info.Metadata[strings.ToLower(name)] = value
	}
	info.KeptTime = store.KeptTime(info.Metadata[store.TimeKey])
	return info
}

func readResource(text []byte) (r resource, err error) {
	if json.Unmarshal(text, &r) != nil || r.Name == "" {
		return r, &schemes.StatusError{Message: "the reply describes no object"}
	}
	return r, nil
}

func (r resource) item() bucketlist.Item {
	size, err := r.Size.Int64()
	if err != nil {
		size = -1
	}
	return bucketlist.Item{
		Key: r.Name, Size: size, ModTime: r.Updated, Version: r.Generation.String(),
		MediaType: r.ContentType, Digest: string(digest.FromBase64("crc32c", r.CRC32C)),
	}
}

func readPage(text []byte) (page bucketlist.Page, err error) {
	var listed struct {
		Kind, NextPageToken string
		Items               []resource
		Prefixes            []string
	}
	err = json.Unmarshal(text, &listed)
	isListing := listed.Kind == "storage#objects" || listed.Items != nil || listed.Prefixes != nil
	if err != nil || !isListing {
		return page, &schemes.StatusError{Message: "the reply is no listing of a bucket"}
	}
	for _, object := range listed.Items {
		page.Items = append(page.Items, object.item())
	}
	for _, prefix := range listed.Prefixes {
		page.Items = append(page.Items, bucketlist.Item{Key: prefix, IsFolder: true})
	}
	page.Next = uri.Param{Name: "pageToken", Value: listed.NextPageToken}
	return page, nil
}

// Package s3 handles s3://BUCKET/KEY, on Amazon S3 and the stores that speak its API.
//
// It is opt-in, since it links the AWS signer and credential chain:
//
//	registry.Register("s3", s3.Config{}.New)
//
// To give one call other credentials or another endpoint, pass a [Config]'s New to fetch.WithHandler.
package s3

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/internal/wire/store"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Config configures the handler. Each field that is zero is found as the AWS CLI
// would find it: in the AWS_ variables, and then in the profile. For fetch.WithHandler none
// is looked for: with no Endpoint the store is Amazon's, and with no Credentials nothing is signed.
type Config struct {
	// Endpoint is the URL of a store other than Amazon's, such as "https://minio.example.org".
	Endpoint string

	// Region is where to ask first. A bucket that is elsewhere is found by itself.
	Region string

	// Profile names a section of the AWS configuration files. Its credentials are not used where the policy forbids ambient ones.
	Profile string
	// PreferProfile has the profile's endpoint and region beat the variables, which may be meant for another bucket.
	PreferProfile bool

	// Credentials is asked before each request, so it must be safe for concurrent use,
	// and should cache its answer.
	Credentials func(ctx context.Context) (Credentials, error)
}

// Credentials are an access key. Only a temporary one has a SessionToken.
type Credentials struct{ AccessKeyID, SecretAccessKey, SessionToken string }

// New is the [schemes.Factory] for s3 URLs. The settings are read at the first request.
func (c Config) New(env *schemes.Env) (schemes.Handler, error) {
	if env.NoAmbientSettings && c.Profile != "" {
		return nil, store.ErrNeedsFile("Profile")
	}
	h := &handler{logger: env.Logger, traits: store.Traits(cmp.Or(c.Endpoint, endpointVariable(env)))}
	h.traits.MaxRemovals = maxRemovals
	h.load = sync.OnceValues(func() (*service, error) {
		s, err := c.load(env)
		if h.loaded.Store(s); s != nil && h.isClosed.Load() { // a call was under way
			s.client.Close()
		}
		return s, err
	})
	return h, nil
}

type handler struct {
	logger *slog.Logger
	traits schemes.Traits
	load   func() (*service, error)
	// loaded is nil until load has succeeded.
	loaded   atomic.Pointer[service]
	isClosed atomic.Bool
}

func (h *handler) Traits() schemes.Traits { return h.traits }

// find returns the object at u, on the handler's service.
func (h *handler) find(u *uri.URL) (object, error) {
	name, err := store.Name(u)
	if err != nil {
		return object{}, err
	}
	s, err := h.load()
	return object{service: s, Object: name, lister: h}, err
}

// reading asks for an object and its checksum.
func (o object) reading(method string, req *schemes.Request) call {
	header := store.IfMatch(req)
	if o.asksForChecksums {
		header.Set("X-Amz-Checksum-Mode", "ENABLED")
	}
	return call{method: method, header: header}
}

func (h *handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	o, err := h.find(req.URL)
	if err != nil {
		return nil, err
	}
	return o.open(ctx, req)
}

func (o object) open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	resp, err := o.client.Get(ctx, req, o.compose(ctx, req, o.reading(http.MethodGet, req)))
	if err == nil {
		metadata.Read(&resp.Info)
		o.markStale(&resp.Info)
	}
	return resp, err
}

func (h *handler) Stat(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	o, err := h.find(req.URL)
	if err != nil {
		return schemes.Info{}, err
	}
	return o.describe(ctx, req)
}

func (o object) describe(ctx context.Context, req *schemes.Request) (schemes.Info, error) {
	info, err := o.client.Head(ctx, req, o.compose(ctx, req, o.reading(http.MethodHead, req)))
	metadata.Read(&info)
	o.markStale(&info)
	return info, err
}

// markStale allows for any store but Amazon's being a gateway, whose files can be rewritten on its disk.
func (o object) markStale(info *schemes.Info) {
	info.VersionMayBeStale = info.Version != "" && !o.isAmazon()
}

func (h *handler) List(ctx context.Context, req *schemes.Request) (*schemes.Listing, error) {
	bucket, err := h.find(req.URL)
	if err != nil {
		return nil, err
	}
	bucket.Key = ""
	query := append(store.PageQuery(req), uri.Param{Name: "encoding-type", Value: "url"}, uri.Param{Name: "list-type", Value: "2"})
	listing, err := bucket.client.List(ctx, req, bucket.compose(ctx, req, call{method: http.MethodGet, query: query}), bucketlist.ReadS3)
	if err != nil {
		return nil, err
	}
	for i := range listing.Entries {
		bucket.markStale(&listing.Entries[i])
	}
	return listing, nil
}

func (h *handler) Upload(ctx context.Context, req *schemes.UploadRequest) error {
	o, err := h.find(req.URL)
	if err != nil {
		return err
	}
	if store.KeepsSettings(req) {
		if req, err = o.keepSettings(ctx, req); err != nil {
			return err
		}
	}
	req = o.client.WithMetadata(ctx, req, metadata)
	target := &upload{object: o, properties: store.Properties(req), condition: web.UploadConditionOf(req), stored: req.Stored}
	return o.client.Upload(ctx, req, store.Plan{Target: target, Parts: o.parts})
}

func (h *handler) Remove(ctx context.Context, req *schemes.Request) error {
	o, err := h.find(req.URL)
	if err == nil {
		_, err = o.send(ctx, req, call{method: http.MethodDelete, condition: web.ConditionOf(req)})
	}
	return err
}

func (h *handler) CloseIdle() {
	if s := h.loaded.Load(); s != nil {
		s.client.CloseIdle()
	}
}

func (h *handler) Close() error {
	h.isClosed.Store(true)
	if s := h.loaded.Load(); s != nil {
		return s.client.Close()
	}
	return nil
}

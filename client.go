package fetch

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/openfiles"
	"github.com/fetch/fetch/internal/disk/cache"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/dispatch/jars"
	"github.com/fetch/fetch/internal/dispatch/retry"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/wire/dial"
	"github.com/fetch/fetch/internal/wire/secure"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/mailto"
	"github.com/fetch/fetch/uri"
)

const (
	maxConnections = 1024
	// A store is built for many clients, and most speak only HTTP/1.1, so each small object costs a round trip.
	defaultConnections, defaultStoreConnections = 8, 160
)

// Client opens URLs. It keeps connections for reuse, and is safe for concurrent use.
type Client struct {
	config Config
	// schemes has the names of the registry's, in order.
	schemes          []string
	storeConnections int
	dispatcher       dispatch.Dispatcher
	remote           remote.Client
}

// New returns a client. It does no I/O.
func New(config Config) (*Client, error) {
	storeConnections := min(cmp.Or(config.Connections, defaultStoreConnections), openfiles.Room())
	if err := config.complete(); err != nil {
		return nil, err
	}
	jarSet := jars.NewSet(config.Jar)
	config.Jar = jarSet.Anonymous
	c := &Client{config: config, storeConnections: storeConnections}
	c.remote = remote.Client{
		Dispatcher: &c.dispatcher, Resolve: c.Resolve, Logger: config.Logger, Charset: config.Charset,
		Connections: config.Connections, LockTimeout: 2 * config.StallTimeout, Rate: stream.NewRate(config.RateLimit),
		MaxSize: config.Policy.MaxSize, CookiesPerCall: config.Policy.CookiesPerCall,
		UploadsDir: func() string { return c.recordsDir("uploads") },
	}
	c.schemes = slices.Sorted(maps.Keys(config.Registry.factories))
	if err := c.checkLocal("the cache's folder", config.CacheDir); err != nil {
		return nil, err
	}
	if config.CacheDir != "" {
		c.remote.Cache = &cache.Cache{Dir: config.CacheDir}
		if config.Policy.PublicOnly {
			c.remote.Cache.Realm = "public "
		}
	}
	env, err := c.newEnv(&config, storeConnections)
	if err != nil {
		return nil, err
	}
	c.dispatcher = dispatch.Dispatcher{
		Handlers:       map[string]schemes.Handler{},
		Env:            env,
		Allowed:        config.Policy.Schemes,
		AllowDowngrade: config.Policy.AllowDowngrade,
		Offline:        config.Offline,
		Credentials:    config.Credentials,
		Proxy:          env.Proxy,
		Jars:           jarSet,
		Hosts:          hostlimit.New(c.connectionsTo, openfiles.Room()),
		Retry:          retry.Policy{Attempts: config.Attempts, Wait: config.RetryWait},
		Stall:          config.StallTimeout,
		Logger:         config.Logger,

		NotesIdentities: c.remote.Cache != nil,
		Certificate:     secure.Identity(config.TLS),
	}
	c.dispatcher.Hosts.RealConnections = c.realConnectionsTo
	for scheme, factory := range config.Registry.factories {
		handler, err := dispatch.NewHandler(factory, env)
		if err != nil {
			c.Close()
			return nil, fmt.Errorf("setting up %s: %w", scheme, err)
		}
		c.dispatcher.Handlers[scheme] = handler
	}
	if err := c.addOrigins(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// connectionsTo takes a name that [dispatch.Dispatcher.Server] gave.
func (c *Client) connectionsTo(server string) int {
	usual := c.config.Connections
	origin, _, _ := strings.Cut(server, " ")
	scheme, _, _ := strings.Cut(origin, ":")
	if traits := c.dispatcher.Traits(scheme); traits.ManyConnections {
		// The two numbers are equal if the caller has set one.
		usual = max(usual, min(c.storeConnections, cmp.Or(traits.UsualRequests, c.storeConnections)))
	}
	return cmp.Or(c.dispatcher.Origins[origin].Connections, usual)
}

// realConnectionsTo is as in [hostlimit.Table]. Only a handler with [schemes.Traits.UsualRequests] has fewer connections than requests.
func (c *Client) realConnectionsTo(server string) int {
	scheme, _, _ := strings.Cut(server, ":")
	if c.dispatcher.Traits(scheme).UsualRequests == 0 {
		return 0
	}
	return c.config.Connections
}

// complete checks the configuration, and fills in its defaults.
func (c *Config) complete() error {
	hasProxy := c.Proxy != "" && c.Proxy != dial.Direct
	switch {
	case min(int64(c.Connections), int64(c.Attempts), c.RateLimit, c.Policy.MaxSize) < 0, min(c.RetryWait, c.ConnectTimeout, c.StallTimeout) < 0:
		return fault.Invalid("a count, limit or time in the configuration is negative")
	case c.Connections > maxConnections:
		return fault.Invalid("the connections to one host are limited to %d", maxConnections)
	case c.Policy.PublicOnly && hasProxy:
		return fault.Invalid("addresses cannot be checked through a proxy, so it does not go with a policy of public ones only")
	case c.Policy.PublicOnly:
		c.Proxy = dial.Direct
	}
	c.Policy.Schemes = slices.Clone(c.Policy.Schemes)
	for i, scheme := range c.Policy.Schemes {
		c.Policy.Schemes[i] = strings.ToLower(scheme)
	}
	c.Registry = cmp.Or(c.Registry, NewRegistry())
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Connections = min(cmp.Or(c.Connections, defaultConnections), openfiles.Room())
	c.Attempts = cmp.Or(c.Attempts, 5)
	c.RetryWait = cmp.Or(c.RetryWait, 500*time.Millisecond)
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 30*time.Second)
	c.StallTimeout = cmp.Or(c.StallTimeout, 30*time.Second)
	c.TLS = cmp.Or(c.TLS, &tls.Config{}).Clone()
	c.Resolver = cmp.Or(c.Resolver, net.DefaultResolver)
	if c.Offline { // for a handler that connects by another name than its URL's host
		c.Dial = func(context.Context, string, string) (net.Conn, error) { return nil, dispatch.ErrOffline }
	}
	if c.Dial == nil {
		c.Dial = (&net.Dialer{Resolver: c.Resolver}).DialContext
	}
	return nil
}

// newEnv takes the client's configuration, or an origin's. A proxy is always reached with the client's TLS.
func (c *Client) newEnv(config *Config, storeConnections int) (*schemes.Env, error) {
	proxies, err := dial.NewProxies(config.Proxy)
	if err != nil {
		return nil, err
	}
	dialer := &dial.Dialer{
		Raw: config.Dial, Resolver: config.Resolver, Timeout: config.ConnectTimeout, PublicOnly: config.Policy.PublicOnly,
		TLS:  secure.Settings{Base: c.config.TLS, Legacy: c.config.LegacyTLS},
		Room: openfiles.Room(), MakeRoom: c.dispatcher.CloseIdle,
	}
	return &schemes.Env{
		Connect: func(ctx context.Context, u *uri.URL, address string) (net.Conn, error) {
			via, err := proxies.For(u)
			if err != nil {
				return nil, err
			}
			return dialer.Tunnel(ctx, via, address)
		},
		Proxy: func(u *uri.URL) *url.URL {
			via, _ := proxies.For(u) // Connect gives the error
			return via
		},
		Dial: dialer.Dial, TLS: config.TLS, LegacyTLS: config.LegacyTLS, Jar: config.Jar, Logger: config.Logger,
		Connections: config.Connections, StoreConnections: storeConnections,
		ConnectTimeout: config.ConnectTimeout, StallTimeout: config.StallTimeout,
		NoAmbientCredentials: config.Policy.NoAmbientCredentials,
	}, nil
}

// Close closes the connections that the client keeps. Calls under way go on, and theirs are closed as they end.
func (c *Client) Close() error { return c.dispatcher.Close() }

// Scheme says what a client can do with a scheme's URLs, besides open them.
type Scheme struct {
	Name           string
	List, Upload   bool
	Remove, Rename bool
}

// Schemes returns the client's schemes, in order.
func (c *Client) Schemes() (all []Scheme) {
	for _, name := range c.schemes {
		handler := c.dispatcher.Handlers[name]
		scheme := Scheme{Name: name}
		_, scheme.List = handler.(schemes.Lister)
		_, scheme.Upload = handler.(schemes.Uploader)
		_, scheme.Remove = handler.(schemes.Remover)
		_, scheme.Rename = handler.(schemes.Renamer)
		all = append(all, scheme)
	}
	return all
}

// Resolve reads url as the client's calls do: in its charset, or as a key if the
// scheme's handler has literal paths. The result's String names the same
// resource to any call. url may be relative to base, unless that is nil.
func (c *Client) Resolve(base *uri.URL, url string) (*uri.URL, error) {
	traits := c.dispatcher.Traits(c.schemeOf(base, url))
	u, err := uri.Parser{Charset: c.config.Charset, Literal: traits.LiteralPaths}.Resolve(base, url)
	// A handler sees no fragment, so it could not tell that one cuts a message short.
	if isMail := err == nil && u.Scheme() == "mailto"; isMail && u.HasFragment() {
		_, err = mailto.Parse(u)
	}
	return u, err
}

// schemeOf returns the scheme that url will have, or nothing. It reads no
// further than a colon, since the scheme decides how the rest is read.
func (c *Client) schemeOf(base *uri.URL, url string) string {
	start := url[:strings.IndexByte(url, ':')+1]
	if scheme := strings.TrimSuffix(start, ":"); c.dispatcher.Handlers[scheme] != nil {
		return scheme
	}
	u, err := uri.Parse(start + "//host")
	switch {
	case err == nil:
		return u.Scheme()
	case base != nil:
		return base.Scheme()
	}
	return ""
}

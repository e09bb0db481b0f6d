package fetch

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/openfiles"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/wire/secure"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// OriginConfig is what a client does for one scheme, host and port, on every hop that
// leads there and on no other. A field that is zero leaves the client's setting.
type OriginConfig struct {
	// Header and Credential give way to a call's own, and to a login in the URL.
	// They come before [Config.Credentials]. Over plain http, Credential is sent only
	// once the origin has asked for a login.
	Header     http.Header
	Credential Credential

	// These are as in [Config].
	Connections int
	TLS         *tls.Config
	LegacyTLS   bool
	Proxy       string

	// Handler, if not nil, replaces the registry's factory. So a bucket can have its own account or
	// provider, as with s3.Config{Profile: "other"}.New. It must make a handler of the same kind.
	Handler schemes.Factory
	// NoAmbientCredentials is as in [Policy], for a public bucket beside private ones.
	NoAmbientCredentials bool

	// Err, if not nil, fails each request to the origin. It stands for a setting that
	// could not be read, and keeps that from holding up other origins.
	Err error
}

// addOrigins gives each origin a handler of its own, so that no other shares its connections.
func (c *Client) addOrigins() error {
	c.dispatcher.Origins = map[string]dispatch.Origin{}
	for text, config := range withBothSSHPorts(c.config.Origins) {
		name, err := parseOrigin(text)
		if err != nil {
			return err
		}
		if _, repeated := c.dispatcher.Origins[name]; repeated {
			return fault.Invalid("%s is set up twice", name)
		}
		origin, err := c.newOrigin(name, config)
		if err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(name, "each call's own origin"), err)
		}
		c.dispatcher.Origins[name] = origin
	}
	return nil
}

// withBothSSHPorts has the settings for an sftp origin hold with and without ":22",
// which a URL keeps as written, unless each spelling has its own.
func withBothSSHPorts(origins map[string]OriginConfig) map[string]OriginConfig {
	all, named := maps.Clone(origins), map[string]OriginConfig{}
	for text, config := range origins {
		if u, err := uri.Parse(text); err == nil && u.Scheme() == "sftp" && u.Port() == 22 {
			named[u.Origin()] = config
		}
	}
	for name, config := range named {
		other, hasPort := strings.CutSuffix(name, ":22")
		if !hasPort {
			other += ":22"
		}
		if _, hasOwn := named[other]; !hasOwn {
			all[other] = config
		}
	}
	return all
}

func (c *Client) newOrigin(name string, own OriginConfig) (origin dispatch.Origin, err error) {
	origin = dispatch.Origin{Credential: own.Credential, Connections: min(own.Connections, openfiles.Room())}
	if own.Err != nil {
		origin.Err = foreignError{own.Err}
	}
	origin.Header, err = dispatch.CheckedHeader(own.Header)
	hasOwnTLS := own.TLS != nil || own.LegacyTLS
	hasOwnAccount := own.Handler != nil || own.NoAmbientCredentials
	connectsAlike := own.Connections == 0 && own.Proxy == "" && !hasOwnTLS && !hasOwnAccount
	scheme, _, _ := strings.Cut(name, ":")
	factory := c.config.Registry.factories[scheme]
	switch {
	case err != nil:
		return origin, err
	case name == dispatch.AtHome && !connectsAlike, name == dispatch.AtHome && own.Err != nil:
		return origin, fault.Invalid("it takes only a header and a login")
	case name != dispatch.AtHome && factory == nil:
		return origin, fault.New(ErrUnknownScheme, "unknown scheme %q", scheme)
	case connectsAlike:
		return origin, nil
	}
	if own.Handler != nil {
		factory, origin.HasOwnFactory = own.Handler, true
	}
	config := c.config
	config.Policy.NoAmbientCredentials = own.NoAmbientCredentials || config.Policy.NoAmbientCredentials
	config.Connections = cmp.Or(own.Connections, config.Connections)
	config.TLS = cmp.Or(own.TLS, config.TLS)
	config.LegacyTLS = own.LegacyTLS || config.LegacyTLS
	config.Proxy = cmp.Or(own.Proxy, config.Proxy)
	if err := config.complete(); err != nil {
		return origin, err
	}
	env, err := c.newEnv(&config, cmp.Or(origin.Connections, c.storeConnections))
	if err != nil {
		return origin, err
	}
	origin.Env, origin.Proxy, origin.Certificate = env, env.Proxy, secure.Identity(config.TLS)
	origin.Handler, err = dispatch.NewHandler(factory, env)
	if err == nil {
		err = c.dispatcher.CheckAlike(scheme, origin.Handler)
	}
	return origin, err
}

package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net/http"
	"slices"

	"github.com/fetch/fetch"
)

// config describes the client that the flags and the settings ask for.
func (a *app) config(ctx context.Context, typed http.Header) (config fetch.Config, err error) {
	f := a.flags
	config = fetch.Config{
		Registry: a.registry, Logger: slog.New(logHandler{a}), Charset: f.charset,
		Connections: f.connections, Attempts: f.retries + 1, RetryWait: f.retryDelay, ConnectTimeout: f.connectTimeout, StallTimeout: f.stallTimeout,
		RateLimit: f.limitRate, Proxy: f.proxySetting(), LegacyTLS: f.legacyTLS,
		CacheDir: f.cacheDir(), Offline: f.offline,
	}
	route, err := f.route()
	if route != nil {
		config.Dial = route.dial
	}
	if err == nil {
		config.Policy, err = a.policy()
	}
	if err == nil && f.cookies != "" {
		config.Jar, err = readFile(f.cookies, fetch.ReadCookies)
	}
	if err == nil {
		config.Credentials, err = readNetrc(f, a.screen)
	}
	if err == nil {
		config.TLS, err = f.tlsConfig()
	}
	if err == nil {
		config.Origins, err = originBuilder{f, a.settings, a.registry, typed}.origins(ctx)
	}
	return config, err
}

// policy returns the limits that --untrusted, --anonymous, --allow-downgrade and --proto set.
func (a *app) policy() (policy fetch.Policy, err error) {
	f := a.flags
	if f.untrusted {
		policy = fetch.Untrusted()
		if f.given("max-size") == "" { // only what is typed can raise the cap
			f.maxSize = min(f.maxSize, policy.MaxSize)
		}
		policy.MaxSize = cmp.Or(f.maxSize, policy.MaxSize)
	}
	policy.NoAmbientCredentials = f.anonymous || f.untrusted
	policy.AllowDowngrade = f.allowDowngrade
	if f.protocols == "" {
		return policy, nil
	}
	allowed, err := allowedSchemes(f.protocols, a.registry.Schemes())
	if a.readsPaths && !slices.Contains(allowed, "file") {
		allowed = append(allowed, "file")
	}
	if f.untrusted {
		allowed = slices.DeleteFunc(allowed, func(scheme string) bool { return !slices.Contains(policy.Schemes, scheme) })
	}
	policy.Schemes = allowed
	return policy, err
}

func (f *flags) tlsConfig() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: f.insecure}
	if f.cacert != "" {
		pem, err := readFile(f.cacert, readText)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, usage("%s holds no certificate in the PEM format", f.cacert)
		}
	}
	if f.cert != "" {
		cert, certErr := readFile(f.cert, readText)
		key, keyErr := readFile(cmp.Or(f.key, f.cert), readText)
		if err := cmp.Or(certErr, keyErr); err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, usage("--cert and --key: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

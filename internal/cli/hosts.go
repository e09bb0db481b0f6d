package cli

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/cli/config"
	"github.com/fetch/fetch/uri"
)

// This file turns the logins and the hosts' tables of the settings into a client's origins.

// checkHostKeys refuses any key in a host's table that cannot be set for one host.
func (s settings) checkHostKeys(f *flags) error {
	keys := f.namesWhere(func(row *flagRow) bool { return row.setting == perHost })
	for _, host := range s.Hosts {
		for _, setting := range host.Settings {
			switch row := f.byName[setting.Key]; {
			case row == nil, row.setting == perRun:
				return s.unknownKey(setting, f, keys)
			case row.setting != perHost:
				return s.errorAt(setting.Line, usage("%s cannot be set for one host, as %s can; a default goes above the first table", row.name, strings.Join(keys, ", ")))
			}
		}
	}
	return nil
}

// origins has none under --untrusted, since a stranger's URL must not get the user's logins.
func (a *app) origins(ctx context.Context, typed http.Header) (map[string]fetch.OriginConfig, error) {
	s := a.settings
	if a.flags.untrusted || s.path == "" {
		return nil, nil
	}
	logins := slices.DeleteFunc(slices.Clone(s.Defaults), func(setting config.Setting) bool { return !a.flags.byName[setting.Key].is(partOfLogin) })
	usual, err := a.originOf(ctx, &config.Host{Settings: logins}, typed)
	if err != nil {
		return nil, err
	}
	origins := map[string]fetch.OriginConfig{"": usual}
	for _, host := range s.Hosts {
		name, err := a.originName(host.Name)
		if _, repeated := origins[name]; err == nil && repeated {
			err = usage("%s has a table already", name)
		}
		if err != nil {
			return nil, s.errorAt(host.Line, err)
		}
		origin, err := a.originOf(ctx, host, typed)
		// What one host lacks in this environment must not hold up the others.
		if errors.Is(err, config.ErrUnset) || errors.Is(err, fetch.ErrLocal) {
			origin, err = fetch.OriginConfig{Err: err}, nil
		}
		if err != nil {
			return nil, err
		}
		origins[name] = origin
	}
	return origins, nil
}

func (a *app) originName(text string) (string, error) {
	u, err := uri.Parse(text)
	switch {
	case err != nil, !strings.Contains(text, "://"), u.Host() == "", strings.Contains(u.Host(), "*"), strings.TrimSuffix(u.String(), "/") != u.Origin():
		return "", usage(`a table names one scheme, host and perhaps port, as [hosts."https://example.org"] does, with no path, login or wildcard`)
	case !slices.Contains(a.registry.Schemes(), u.Scheme()):
		return "", usage("the scheme %s is unknown", u.Scheme())
	}
	return u.Origin(), nil
}

func (a *app) originOf(ctx context.Context, host *config.Host, typed http.Header) (origin fetch.OriginConfig, err error) {
	own := a.flags.forHost(host)
	var setsTLS bool
	for _, setting := range host.Settings {
		setting.Values = slices.DeleteFunc(slices.Clone(setting.Values), func(value string) bool { return a.canSpare(setting.Key, value, typed) })
		row := a.flags.byName[setting.Key]
		isOverridden := !row.is(partOfLogin) && a.flags.overrides(row)
		if len(setting.Values) == 0 || isOverridden {
			continue
		}
		if err := a.settings.apply(setting, own); err != nil {
			return origin, err
		}
		setsTLS = setsTLS || row.is(partOfTLS)
		if setting.Key == "header" || setting.Key == "user-agent" {
			origin.Header, err = own.header(ctx)
		}
		if setting.Key == "key" && !sets(host, "cert") {
			err = usage("key needs cert; a host's SSH key goes in ~/.ssh/config")
		}
		if err != nil {
			return origin, a.settings.errorAt(setting.Line, err)
		}
	}
	origin.Credential.User, origin.Credential.Password, _ = strings.Cut(own.user, ":")
	origin.Connections, origin.LegacyTLS, origin.Proxy = own.connections, own.legacyTLS, own.proxySetting()
	if setsTLS {
		origin.TLS, err = own.tlsConfig()
	}
	if err != nil {
		return origin, a.settings.errorAt(host.Line, err)
	}
	return origin, nil
}

// canSpare reports a login that lacks its variable, and for which another is typed. One that
// is whole stays, since what is typed goes only to the URL's own host.
func (a *app) canSpare(key, value string, typed http.Header) bool {
	_, err := config.Expand(value, os.Getenv)
	name, _, _ := strings.Cut(value, ":")
	name = http.CanonicalHeaderKey(strings.TrimSpace(name))
	isLogin := key == "user" || key == "header" && name == "Authorization"
	hasLogin := a.flags.user != "" || typed["Authorization"] != nil
	return errors.Is(err, config.ErrUnset) && (isLogin && hasLogin || key == "header" && typed[name] != nil)
}

func sets(host *config.Host, key string) bool {
	return slices.ContainsFunc(host.Settings, func(setting config.Setting) bool { return setting.Key == key })
}

// forHost returns flags for a host's table to fill. They start with as much of f's TLS as the table leaves.
func (f *flags) forHost(host *config.Host) *flags {
	own := newFlags()
	own.cacert = f.cacert
	own.insecure = f.insecure && (f.given("insecure") != "" || !sets(host, "cacert"))
	if f.given("cert", "key") != "" || !sets(host, "cert") {
		own.cert, own.key = f.cert, f.key
	}
	return own
}

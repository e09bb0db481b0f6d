package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/signature"
)

// session is a client and options as the flags describe them, with the arguments' URLs.
type session struct {
	*app
	locator
	client  *fetch.Client
	targets []target
	// fallbacks are the URLs of --fallback.
	fallbacks []string
	jobs      *jobs
	// access holds the login and headers, and options holds those and all the rest.
	access, options []fetch.Option
	// batch makes one run of the downloads and their checksum files.
	batch fetch.Option
	// signers is nil without --signer, and sums are the files of --sums.
	signers *signature.Keys
	sums    []*fetch.Sums
}

// withSession sets up a session for work.
func (a *app) withSession(ctx context.Context, args []string, work func(*session, context.Context) error) (err error) {
	s := &session{app: a, batch: fetch.WithBatch()}
	if err := a.flags.refuseEmpty(); err != nil {
		return err
	}
	config, err := a.config()
	if err != nil {
		return err
	}
	if s.client, err = fetch.New(config); err != nil {
		return err
	}
	defer s.client.Close()
	if s.locator, err = a.locator(s.client); err != nil {
		return err
	}
	if s.targets, err = s.locateAll(args); err != nil {
		return err
	}
	if s.fallbacks, err = s.locateFallbacks(); err != nil {
		return err
	}
	if s.access, err = s.accessOptions(ctx, config); err != nil {
		return err
	}
	if err := a.openLog(); err != nil {
		return err
	}
	defer a.closeLog()
	if s.jobs, err = s.readJobs(ctx); err != nil {
		return err
	}
	defer s.jobs.close()
	if s.options, err = s.checkOptions(ctx); err != nil {
		return err
	}
	s.options = slices.Concat(s.options, s.access, a.flags.options(), []fetch.Option{s.batch})
	return work(s, ctx)
}

func (s *session) locateFallbacks() (urls []string, err error) {
	if len(s.flags.fallbacks) > 0 && (len(s.targets) != 1 || s.flags.given("input "+manyFlags) != "") {
		return nil, usage("--fallback is another place for one URL; in a list, write fallback= lines")
	}
	for _, arg := range s.flags.fallbacks {
		u, err := s.locate(arg)
		if err != nil {
			return nil, fmt.Errorf("--fallback: %w", err)
		}
		urls = append(urls, u.String())
	}
	return urls, nil
}

func (a *app) config() (config fetch.Config, err error) {
	f := a.flags
	config = fetch.Config{
		Registry: a.registry, Logger: slog.New(logHandler{a}), Charset: f.charset,
		Connections: f.connections, Attempts: f.retries + 1, ConnectTimeout: f.connectTimeout, StallTimeout: f.stallTimeout,
		RateLimit: f.limitRate, Proxy: f.proxy, LegacyTLS: f.legacyTLS,
		CacheDir: f.cacheDir(), Offline: f.offline,
	}
	if f.given("proxy") != "" {
		config.Proxy = cmp.Or(f.proxy, "direct") // as in curl, an empty one means none
	}
	if f.untrusted {
		config.Policy = fetch.Untrusted()
		config.Policy.MaxSize = cmp.Or(f.maxSize, config.Policy.MaxSize)
	}
	config.Policy.NoAmbientCredentials = f.anonymous || f.untrusted
	config.Policy.AllowDowngrade = f.allowDowngrade
	if f.cookies != "" {
		config.Jar, err = readFile(f.cookies, fetch.ReadCookies)
	}
	if err == nil {
		config.Credentials, err = a.netrc()
	}
	if err == nil {
		config.TLS, err = f.tlsConfig()
	}
	return config, err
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

func (s *session) accessOptions(ctx context.Context, config fetch.Config) (options []fetch.Option, err error) {
	for _, header := range s.flags.headers {
		name, value, found := strings.Cut(header, ":")
		if !found {
			return nil, usage("write a header as -H 'Name: value'")
		}
		options = append(options, fetch.WithHeader(strings.TrimSpace(name), strings.TrimSpace(value)))
	}
	if s.flags.user == "" {
		return options, nil
	}
	user, password, found := strings.Cut(s.flags.user, ":")
	if !found && s.lacksPassword(user, config) {
		if password, err = askPassword(ctx, user); err != nil {
			return nil, err
		}
	}
	return append(options, fetch.WithCredential(user, password)), nil
}

func (s *session) checkOptions(ctx context.Context) (options []fetch.Option, err error) {
	f := s.flags
	if err := cmp.Or(f.conflict("checksum", "sums"), f.needs("signature", "signer"), f.conflict("signer", "tree-sums range")); err != nil {
		return nil, err
	}
	for _, text := range f.checksums {
		sum, err := fetch.ParseChecksum(text)
		if err != nil {
			return nil, err
		}
		options = append(options, fetch.WithChecksum(sum))
	}
	if s.signers, err = s.readSigners(); err != nil {
		return nil, err
	}
	if s.signers != nil && len(f.sums) == 0 {
		signed, err := s.signatureOption(ctx)
		return append(options, signed), err
	}
	listed, err := s.sumsOptions(ctx)
	return append(options, listed...), err
}

// options returns those that follow from the flags alone.
func (f *flags) options() []fetch.Option {
	options := []fetch.Option{
		fetch.WithIfExists(f.ifExists),
		fetch.WithMaxSize(f.maxSize), fetch.WithJobs(f.jobs), fetch.WithDepth(f.depth), fetch.WithTreeSums(f.treeSums),
		fetch.WithInclude(f.include...), fetch.WithExclude(f.exclude...), fetch.WithSegments(0),
		fetch.WithNewerThan(f.newerThan.Time), fetch.WithOlderThan(f.olderThan.Time),
	}
	for name, option := range map[string]fetch.Option{
		"keep-path": fetch.WithKeepPath(), "server-name": fetch.WithServerName(), "fsync sync": fetch.WithSync(),
		"dry-run": fetch.WithDryRun(), "compressed": fetch.WithCompression(), "shard": fetch.WithShard(f.shard.index, f.shard.count),
		"recursive": fetch.WithRecursion(), "glob": fetch.WithGlob(), "links": fetch.WithLinks(),
		"accept-html": fetch.WithAcceptHTML(), "connections": fetch.WithSegments(f.connections), "range": fetch.WithRange(f.span.offset, f.span.length),
		"delete": fetch.WithDelete(), "max-delete": fetch.WithMaxDelete(f.maxDelete), "move": fetch.WithMove(), "check": fetch.WithCheck(),
		"locked": fetch.WithLocked(), "update": fetch.WithRenewal(),
	} {
		if f.given(name) != "" {
			options = append(options, option)
		}
	}
	return options
}

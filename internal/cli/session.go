package cli

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/fetch/fetch"
)

// session is what a command needs to open URLs: a client, the parsed arguments and the options that the flags ask for.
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
	// batch puts the downloads and their checksum files in one [fetch.WithBatch].
	batch  fetch.Option
	checks *checks
	// header and origins hold the secrets that a reply could echo.
	header  http.Header
	origins map[string]fetch.OriginConfig
}

// withSession builds a session for the URLs in args, calls work with it, and closes it.
func (a *app) withSession(ctx context.Context, args []string, work func(*session, context.Context) error) (err error) {
	if urls := len(args) + len(a.localFiles); urls > 1 && len(a.flags.checksums) > 0 {
		return usage("--checksum is for one file, but there are %d URLs; use --sums FILE", urls)
	}
	s := &session{app: a, batch: fetch.WithBatch()}
	if s.header, err = a.flags.header(ctx); err != nil {
		return err
	}
	config, err := a.config(ctx, s.header)
	if err != nil {
		return err
	}
	if s.client, err = fetch.New(config); err != nil {
		return err
	}
	defer s.client.Close()
	s.origins = config.Origins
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
	if err = a.openLog(); err != nil {
		return err
	}
	if s.jobs, err = s.readJobs(ctx); err != nil {
		return err
	}
	defer s.jobs.close()
	s.checks = &checks{session: s, flags: a.flags}
	if s.options, err = s.checks.load(ctx); err != nil {
		return err
	}
	s.options = slices.Concat(s.options, s.access, a.flags.options(), []fetch.Option{s.batch})
	if a.flags.takes("connections") {
		s.options = append(s.options, s.segmentOption())
	}
	return work(s, ctx)
}

var errNoURL = usage("no URL was given")

// withURLs returns the body of a command that needs at least one URL, and only calls work with their session.
func (a *app) withURLs(work func(*session, context.Context) error) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			return errNoURL
		}
		return a.withSession(ctx, args, work)
	}
}

func (s *session) locateFallbacks() (urls []string, err error) {
	isOneURL := len(s.targets) == 1 && !s.flags.mayNameMany()
	if len(s.flags.fallbacks) > 0 && !isOneURL {
		return nil, usage("--fallback is a mirror of one URL; in a list, write fallback= lines")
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

// accessOptions returns the options for -H, --user-agent and -u. It asks for a password that is missing.
func (s *session) accessOptions(ctx context.Context, config fetch.Config) (options []fetch.Option, err error) {
	if config.Offline { // no server would get them, and the cache would refuse files that were fetched with an older token
		return nil, nil
	}
	for name, values := range s.header {
		for _, value := range values {
			options = append(options, fetch.WithHeader(name, value))
		}
	}
	if s.flags.user == "" || s.flags.user == ":" {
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

// segmentOption has a large file use all of --connections from the start. If a host's table allows
// more, it asks for that many; the client still keeps each host to its own limit.
func (s *session) segmentOption() fetch.Option {
	segments := s.flags.connections
	for _, origin := range s.origins {
		if segments > 0 {
			segments = max(segments, origin.Connections)
		}
	}
	return fetch.WithSegments(segments)
}

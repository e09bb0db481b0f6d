package remote

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/uri"
)

// briefAttempts is how many attempts a source gets while another is yet to be tried.
const briefAttempts = 2

// ParseMirrors parses a job's own mirrors, and then those of the options.
func (h Handle) ParseMirrors(own []string) (mirrors []*uri.URL, err error) {
	for _, text := range slices.Concat(own, h.Options.Mirrors) {
		u, err := h.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("a fallback: %w", err)
		}
		mirrors = append(mirrors, u)
	}
	return mirrors, nil
}

// TryMirrors calls try with each of a file's sources until one succeeds. Each first gets
// a few attempts, and those whose failure was transient then get all their attempts.
func (h Handle) TryMirrors(ctx context.Context, sources []*stream.Source, try func(*stream.Source) error) error {
	if len(sources) == 1 {
		return try(sources[0])
	}
	failures := make([]error, len(sources))
	for round := range 2 {
		for i, source := range sources {
			isLimited := i < len(sources)-1 && source.Budget.Attempts > briefAttempts
			isWorthRepeating := isLimited && fault.IsTransient(failures[i])
			if round > 0 && !isWorthRepeating {
				continue
			}
			fork := source.Fork()
			if round == 0 && isLimited {
				fork.Budget.Attempts = briefAttempts
			}
			err := try(fork)
			if ctx.Err() != nil || !mayDifferAtMirror(err) {
				return err
			}
			failures[i] = fault.Cause(fork.Failure("", err))
			h.Logger.InfoContext(ctx, "leaving a mirror", "url", source.URL.Redacted(), "cause", failures[i].Error())
		}
	}
	err := failures[0]
	for i, source := range sources[1:] {
		err = fmt.Errorf("%w; nor at %s: %w", err, source.URL.Redacted(), failures[i+1])
	}
	return err
}

// mayDifferAtMirror reports a failure that is the server's, so that another server could succeed.
func mayDifferAtMirror(err error) bool {
	isOurs := errors.Is(err, fault.ErrLocal) || errors.Is(err, fs.ErrExist)
	return err != nil && !isOurs && !errors.Is(err, fault.ErrNotModified)
}

// TryWithMirrors calls try with u, and then with each mirror that the options give, until one succeeds.
func (h Handle) TryWithMirrors(ctx context.Context, op string, u *uri.URL, try func(*uri.URL) error) error {
	mirrors, err := h.ParseMirrors(nil)
	if err != nil {
		return fault.Before(op, u, err)
	}
	sources := (&File{Handle: h, URL: u, Mirrors: mirrors}).Sources()
	for _, source := range sources {
		source.Budget.Attempts = 1 // try makes requests of its own, each with all its attempts
	}
	return fault.Before(op, u, h.TryMirrors(ctx, sources, func(source *stream.Source) error { return try(source.URL) }))
}

package sftp

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/schemes"
)

const (
	// cleanUpTimeout bounds the clean-up after an upload, which may need a new login.
	cleanUpTimeout = 10 * time.Second
	// cleanUpGrace is how long it may go on once the caller has cancelled.
	cleanUpGrace = 2 * time.Second
)

// attempt runs one try at an upload of that size or a rename, and cleans up after it.
func (h *handler) attempt(ctx context.Context, req *schemes.Request, size int64, do func(a *replace.Attempt, s *session, name string) error) error {
	a := &replace.Attempt{Request: req, Logger: h.pool.env.Logger}
	err := h.pool.run(ctx, req, need{writer, size}, func(s *session, name string) error { return do(a, s, name) })
	return a.Finish(ctx, err, h.connectToCleanUp(ctx, req))
}

// connectToCleanUp returns the callback of [replace.Attempt.Finish].
func (h *handler) connectToCleanUp(ctx context.Context, req *schemes.Request) func(func(replace.Cleaner) error) {
	return func(work func(replace.Cleaner) error) {
		cleanUpCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
		defer cancel()
		stop := context.AfterFunc(ctx, func() {
			select {
			case <-time.After(cleanUpGrace):
				cancel()
			case <-cleanUpCtx.Done():
			}
		})
		defer stop()
		_ = h.pool.run(cleanUpCtx, req, need{}, func(s *session, _ string) error { return work(s) }) // Finish reports what is left
	}
}

// markRefusal marks an error that is the server's answer, and not the loss of the connection.
func markRefusal(err error) error {
	if !isRefusal(err) {
		return err
	}
	_, err = explain(err)
	return fault.Mark(replace.ErrRefused, err)
}

// Lstat, Rename and Remove make a session a [replace.Cleaner].
func (s *session) Lstat(name string) (replace.State, error) {
	switch _, err := s.lstatWithFallback(name); {
	case errors.Is(err, fs.ErrNotExist):
		return replace.Missing, nil
	case isRefusal(err):
		return replace.Unknown, nil
	default:
		return replace.Exists, err
	}
}

// Rename uses plain SFTP's request, which replaces no file.
func (s *session) Rename(from, to string) error { return markRefusal(s.client.Rename(from, to)) }

func (s *session) Remove(name string) error {
	if err := s.remove(name); !errors.Is(err, fs.ErrNotExist) {
		return markRefusal(err)
	}
	return nil
}

// remove removes a file, and reports it as missing only if the removal itself said so. After
// a refusal the library goes on to send STAT, for which a drop box may call every file missing.
func (s *session) remove(name string) error {
	err := s.client.Remove(name)
	if _, ofRemoval := errors.AsType[*fs.PathError](err); isRefusal(err) && !ofRemoval {
		return fs.ErrPermission
	}
	return err
}

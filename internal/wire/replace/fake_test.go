package replace_test

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/replace"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// files maps a path to its content. A symlink's is "-> " and its target.
type files map[string]string

// failure is a way in which one step can go wrong.
type failure int

const (
	refused failure = iota + 1
	refusedForNow
	lostBefore
	lostAfter
)

var (
	errRefused = fault.Mark(replace.ErrRefused, fs.ErrPermission)
	errLost    = errors.New("the connection was lost")
)

// server is a fake file system with one client, who uploads "new".
type server struct {
	files files
	// noReplace refuses a rename onto a file, and noRename says beforehand that it would refuse any.
	noReplace, noRename bool
	// blind never says whether a file exists, and exclusive creates a file in place only if it is new.
	blind, exclusive bool
	// failures go by the text of a step, and numbered by its number. The first step is 1.
	failures map[string]failure
	numbered map[int]failure
	// before is called with the text of each step.
	before func(step string)

	quirks replace.Quirks
	log    strings.Builder
	steps  []string
	target string
}

func (s *server) attempt(do func(*replace.Attempt) error) error {
	url, _ := uri.Parse("ftp://host/f")
	a := &replace.Attempt{
		Request: &schemes.Request{URL: url},
		Logger:  slog.New(slog.NewTextHandler(&s.log, nil)),
		Redact:  strings.NewReplacer("secret", "***").Replace,
	}
	return a.Finish(context.Background(), do(a), func(work func(replace.Cleaner) error) { _ = work(s) })
}

func (s *server) upload(path string, ifAbsent bool) error {
	return s.attempt(func(a *replace.Attempt) error { return a.Upload(s, &s.quirks, path, ifAbsent) })
}

func (s *server) step(text string, do func() error) error {
	s.steps = append(s.steps, text)
	if s.before != nil {
		s.before(text)
	}
	switch max(s.failures[text], s.numbered[len(s.steps)]) {
	case refused:
		return errRefused
	case refusedForNow:
		return &schemes.TransientError{Err: errRefused}
	case lostBefore:
		return errLost
	case lostAfter:
		_ = do()
		return errLost
	}
	return do()
}

func (s *server) has(path string) bool {
	_, found := s.files[path]
	return found
}

func (s *server) Lstat(path string) (state replace.State, err error) {
	err = s.step("lstat "+path, func() error {
		if s.blind {
			return nil
		}
		if state = replace.Missing; s.has(path) {
			state = replace.Exists
		}
		return nil
	})
	return state, err
}

func (s *server) Lookup(path string) (replace.State, string, error) {
	s.target = path
	state, err := s.Lstat(path)
	if next, isSymlink := strings.CutPrefix(s.files[path], "-> "); isSymlink {
		return state, next, err
	}
	return state, "", err
}

func (s *server) Rename(from, to string) error {
	return s.step("rename "+from+" "+to, func() error {
		isInTheWay := s.noReplace && s.has(to)
		if isInTheWay || !s.has(from) {
			return errRefused
		}
		s.files[to] = s.files[from]
		delete(s.files, from)
		return nil
	})
}

func (s *server) Remove(path string) error {
	return s.step("remove "+path, func() error {
		delete(s.files, path)
		return nil
	})
}

func (s *server) ForbidsRename(bool) bool { return s.noRename }

func (s *server) TempPaths() []replace.TempPath {
	return []replace.TempPath{{New: "t1", Old: "o1"}, {New: "t2", Old: "o2"}}
}

// write leaves a part of the file if the connection is lost.
func (s *server) write(path string) error {
	err := s.step("write "+path, func() error {
		s.files[path] = "new"
		return nil
	})
	if errors.Is(err, errLost) {
		s.files[path] = "ne"
	}
	return err
}

func (s *server) WriteTemp(temp string) (bool, error) {
	err := s.write(temp)
	return s.has(temp), err
}

func (s *server) Commit(temp string) error {
	err := s.Rename(temp, s.target)
	isRefused := errors.Is(err, replace.ErrRefused) && !fault.IsTransient(err)
	if isRefused && s.has(s.target) {
		return replace.ErrOccupied
	}
	return err
}

func (s *server) WriteInPlace(overwrite bool) (replace.Opened, error) {
	mustBeNew := s.exclusive && !overwrite
	if mustBeNew && s.has(s.target) {
		return replace.NotOpened, replace.ErrOccupied
	}
	switch err := s.write(s.target); {
	case errors.Is(err, replace.ErrRefused):
		return replace.NotOpened, err
	case s.exclusive:
		return replace.OpenedNew, err
	default:
		return replace.OpenedAny, err
	}
}

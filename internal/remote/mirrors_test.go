package remote_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/testkit/remotetest"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/uri"
)

func TestTryMirrors(t *testing.T) {
	busy := scripted.ErrOverloaded
	for name, c := range map[string]struct {
		failures map[string]error
		// want has each try's host and how many attempts it was given.
		want    string
		wantErr error
	}{
		"the first works":      {nil, "a2", nil},
		"the first lacks it":   {map[string]error{"a": fs.ErrNotExist}, "a2 b5", nil},
		"both lack it":         {map[string]error{"a": fs.ErrNotExist, "b": fs.ErrNotExist}, "a2 b5", fs.ErrNotExist},
		"the first was busy":   {map[string]error{"a": busy, "b": fs.ErrNotExist}, "a2 b5 a5", busy},
		"the disk is full":     {map[string]error{"a": fault.ErrLocal}, "a2", fault.ErrLocal},
		"a file is in the way": {map[string]error{"a": fs.ErrExist}, "a2", fs.ErrExist},
	} {
		u := scripted.URL("ftp://a/f")
		file := &remote.File{Handle: remotetest.Handle(nil, options.Options{}).At(u), URL: u, Mirrors: []*uri.URL{scripted.URL("ftp://b/f")}}
		var tries []string
		err := file.TryMirrors(t.Context(), file.Sources(), func(s *stream.Source) error {
			tries = append(tries, fmt.Sprint(s.URL.Host(), s.Budget.Attempts))
			return c.failures[s.URL.Host()]
		})
		if got := strings.Join(tries, " "); got != c.want || !errors.Is(err, c.wantErr) {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

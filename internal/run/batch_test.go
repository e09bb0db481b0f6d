package run_test

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/download"
	"github.com/fetch/fetch/internal/run"
	"github.com/fetch/fetch/internal/stream"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/walk"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// echo takes a second to serve each path as its own content, and lacks "/gone".
func echo(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	time.Sleep(time.Second)
	if req.URL.Path() == "/gone" {
		return nil, fs.ErrNotExist
	}
	return scripted.File{Content: []byte(req.URL.Path())}.Serve(ctx, req)
}

type remote struct{ dispatcher *dispatch.Dispatcher }

func (remote) Parse(url string) (*uri.URL, error) { return uri.Parse(url) }
func (remote) Capacity(string) int                { return scripted.Connections }

func (r remote) Site(home *uri.URL) walk.Site {
	return walk.Site{Caller: stream.Caller{Dispatcher: r.dispatcher, Access: dispatch.Access{Home: home}, Blocks: new(stream.Blocks)}}
}

// run returns a word for each job's outcome, in the jobs' order.
func runAll(ctx context.Context, scope run.Scope, jobs []run.Job) string {
	scope.Download = download.Settings{MaxSegments: scripted.Connections, Logger: slog.New(slog.DiscardHandler)}
	scope.Remote = remote{scripted.Dispatcher(scripted.New(echo))}
	words := make([]string, len(jobs))
	for outcome := range run.All(ctx, &scope, slices.Values(jobs)) {
		words[outcome.Index] += cmp.Or(kindOf(outcome.Err), string(outcome.Status))
	}
	return strings.Join(words, " ")
}

func kindOf(err error) string {
	for word, kind := range map[string]error{"missing": fs.ErrNotExist, "taken": fs.ErrExist, "blocked": fault.ErrBlocked, "invalid": fs.ErrInvalid} {
		if errors.Is(err, kind) {
			return word
		}
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

func at(paths ...string) (jobs []run.Job) {
	for _, path := range paths {
		jobs = append(jobs, run.Job{URL: "ftp://host" + path})
	}
	return jobs
}

func TestEachJobHasOneOutcome(t *testing.T) {
	const url = "ftp://host/a"
	for name, c := range map[string]struct {
		jobs       []run.Job
		namesFirst bool
		want       string
		files      testfile.Tree
	}{
		"a failure stops nothing": {jobs: at("/gone", "/a"), want: "missing saved", files: testfile.Tree{"a": "/a"}},
		"repeats":                 {jobs: at("/a", "/gone", "/a", "/gone"), want: "saved missing skipped missing", files: testfile.Tree{"a": "/a"}},
		"one name, first come":    {jobs: at("/x/a", "/y/a"), want: "saved taken", files: testfile.Tree{"a": "/x/a"}},
		"one name, names first":   {jobs: at("/x/a", "/y/a"), namesFirst: true, want: "taken taken"},
		"a name and a folder":     {jobs: []run.Job{{URL: url, Dir: "d", Name: "b"}}, namesFirst: true, want: "saved", files: testfile.Tree{"d/b": "/a"}},
		"a name that climbs":      {jobs: []run.Job{{URL: url, Name: "../a"}, {URL: url, Dir: "..", From: url}}, want: "blocked blocked"},
		"a list's local file":     {jobs: []run.Job{{URL: "file:///a", From: url}}, want: "blocked"},
		"no URL":                  {jobs: []run.Job{{URL: "a"}}, want: "invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				got := runAll(t.Context(), run.Scope{Dir: dir, NamesFirst: c.namesFirst}, c.jobs)
				if got != c.want {
					t.Errorf("got %s", got)
				}
				c.files.Check(t, dir)
			})
		})
	}
}

func TestFilesRunInParallelWithinTheirLimit(t *testing.T) {
	for jobs, want := range map[int]time.Duration{0: 2 * time.Second, 2: 4 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			runAll(t.Context(), run.Scope{Dir: t.TempDir(), Jobs: jobs}, at("/1", "/2", "/3", "/4", "/5", "/6", "/7", "/8"))
			if time.Since(began) != want {
				t.Errorf("with %d jobs, 8 files took %s", jobs, time.Since(began))
			}
		})
	}
}

package batch_test

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/run/batch"
	"github.com/fetch/fetch/internal/testkit/remotetest"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
)

// echo takes a second to serve each path as its own content, and lacks "/gone".
func echo(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	time.Sleep(time.Second)
	if req.URL.Path() == "/gone" {
		return nil, fs.ErrNotExist
	}
	return scripted.File{Content: []byte(req.URL.Path())}.Serve(ctx, req)
}

// runAll returns a word for each job's result, in the jobs' order.
func runAll(ctx context.Context, o options.Options, jobs []batch.Job) string {
	words := make([]string, len(jobs))
	for result := range batch.All(ctx, remotetest.Handle(scripted.New(echo), o), batch.Download, slices.Values(jobs)) {
		words[result.Index] += cmp.Or(kindOf(result.Err), string(result.Status))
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

func at(paths ...string) (jobs []batch.Job) {
	for _, path := range paths {
		jobs = append(jobs, batch.Job{URL: "ftp://host" + path})
	}
	return jobs
}

func TestEachJobHasOneOutcome(t *testing.T) {
	const url = "ftp://host/a"
	for name, c := range map[string]struct {
		jobs       []batch.Job
		namesFirst bool
		want       string
		files      testfile.Tree
	}{
		"a failure stops nothing": {jobs: at("/gone", "/a"), want: "missing saved", files: testfile.Tree{"a": "/a"}},
		"repeats":                 {jobs: at("/a", "/gone", "/a", "/gone"), want: "saved missing skipped missing", files: testfile.Tree{"a": "/a"}},
		"one name, first come":    {jobs: at("/x/a", "/y/a"), want: "saved taken", files: testfile.Tree{"a": "/x/a"}},
		"one name, names first":   {jobs: at("/x/a", "/y/a"), namesFirst: true, want: "taken taken"},
		"a name and a folder":     {jobs: []batch.Job{{URL: url, Dir: "d", Name: "b"}}, namesFirst: true, want: "saved", files: testfile.Tree{"d/b": "/a"}},
		"a name that climbs":      {jobs: []batch.Job{{URL: url, Name: "../a"}, {URL: url, Dir: "..", From: url}}, want: "blocked blocked"},
		"a list's local file":     {jobs: []batch.Job{{URL: "file:///a", From: url}}, want: "blocked"},
		"no URL":                  {jobs: []batch.Job{{URL: "a"}}, want: "invalid"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				got := runAll(t.Context(), options.Options{Save: options.Save{Dir: dir}, Batch: options.Batch{NamesFirst: c.namesFirst}}, c.jobs)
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
			runAll(t.Context(), options.Options{Save: options.Save{Dir: t.TempDir()}, Batch: options.Batch{Jobs: jobs}}, at("/1", "/2", "/3", "/4", "/5", "/6", "/7", "/8"))
			if time.Since(began) != want {
				t.Errorf("with %d jobs, 8 files took %s", jobs, time.Since(began))
			}
		})
	}
}

package fetch_test

import (
	"errors"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

// runJobs returns the last result of each job, and the files that were saved.
func runJobs(t *testing.T, jobs []fetch.Job, options ...fetch.Option) ([]fetch.Result, testfile.Tree) {
	t.Helper()
	results, dir := make([]fetch.Result, len(jobs)), t.TempDir()
	for result := range webClient(t, fetch.Config{}).DownloadAll(t.Context(), slices.Values(jobs), append(options, fetch.WithDir(dir))...) {
		results[result.Index] = result
	}
	return results, testfile.Read(t, dir)
}

func TestAJobsLoginReplacesItsBatchs(t *testing.T) {
	url := webtest.Start(t, echoing("Authorization")).URL
	jobs := []fetch.Job{
		{URL: url, Name: "plain"},
		fetch.Job{URL: url, Name: "other option"}.With(fetch.WithHeader("X-Job", "1")),
		fetch.Job{URL: url, Name: "header"}.With(fetch.WithHeader("Authorization", "job")),
		fetch.Job{URL: url, Name: "password"}.With(fetch.WithCredential("a", "b")),
		fetch.Job{URL: url, Name: "chained"}.With(fetch.WithAuthorizer("", constant("asked"))).With(fetch.WithRange(1, 0)),
	}
	want := testfile.Tree{"plain": "batch", "other option": "batch", "header": "job", "password": "Basic YTpi", "chained": "sked"}
	for _, login := range []fetch.Option{
		fetch.WithHeader("Authorization", "batch"), fetch.WithAuthorizer("", constant("batch")), fetch.WithAuthorizer(url, constant("batch")),
	} {
		for _, order := range []fetch.Option{fetch.WithNamesFirst(), fetch.WithJobs(1)} {
			if results, saved := runJobs(t, jobs, login, order); !maps.Equal(saved, want) {
				t.Errorf("got %v and %+v", saved, results)
			}
		}
	}
}

func TestOnlyJobsWithEqualOptionsAreRepeats(t *testing.T) {
	job := fetch.Job{URL: webtest.Start(t, echoing("Authorization")).URL + "/a"}
	ann, token := fetch.WithHeader("Authorization", "ann"), fetch.WithAuthorizer("", constant("ann"))
	for name, c := range map[string]struct {
		first, second fetch.Job
		repeats       bool
	}{
		"equal headers":   {job.With(ann), job.With(fetch.WithHeader("authorization", "ann")), true},
		"one authorizer":  {job.With(token), job.With(token), true},
		"no jar":          {job.With(fetch.WithJar(nil)), job.With(fetch.WithJar(nil)), true},
		"no difference":   {job, job.With(fetch.WithSegments(1)), true},
		"other headers":   {job.With(ann), job.With(fetch.WithHeader("Authorization", "bob")), false},
		"two authorizers": {job.With(token), job.With(fetch.WithAuthorizer("", constant("bob"))), false},
		"a checksum":      {job, job.With(checksumOf(t, []byte("x"))), false},
		"a range":         {job.With(ann), job.With(ann, fetch.WithRange(1, 1)), false},
	} {
		results, _ := runJobs(t, []fetch.Job{c.first, c.second})
		second := results[1]
		if results[0].Status != fetch.Saved || (second.Status == fetch.Skipped) != c.repeats || errors.Is(second.Err, fs.ErrExist) == c.repeats {
			t.Errorf("%s: got %+v", name, results)
		}
	}
}

func TestOneJobMayBeATreeOrAPoll(t *testing.T) {
	source := testfile.Tree{"pub/a": "a", "pub/b.tmp": "b"}.Write(t, t.TempDir())
	url := webtest.Start(t, webtest.Folder(source)).URL
	feed := webtest.Start(t, edition{"old", `"1"`, lastYear}.serve).URL
	results, saved := runJobs(t, []fetch.Job{
		fetch.Job{URL: url + "/pub/"}.With(fetch.WithRecursion(), fetch.WithExclude("*.tmp")),
		{URL: url + "/pub/b.tmp"},
		fetch.Job{URL: feed + "/feed"}.With(fetch.WithIfChanged(fetch.Info{Version: `"1"`})),
	}, fetch.WithNamesFirst())
	if !maps.Equal(saved, testfile.Tree{"pub/a": "a", "b.tmp": "b"}) || results[2].Status != fetch.Unchanged {
		t.Errorf("got %v and %+v", saved, results)
	}
}

func TestAJobsBadOptionFailsItAlone(t *testing.T) {
	server := webtest.Start(t, echoing("Accept"))
	jobs := []fetch.Job{{URL: server.URL + "/good"}}
	for _, option := range []fetch.Option{fetch.WithRange(-1, 0), fetch.WithJobs(2), fetch.WithShard(0, 2), fetch.WithNamesFirst(), fetch.WithDryRun()} {
		jobs = append(jobs, fetch.Job{URL: server.URL + "/bad"}.With(option))
	}
	results, _ := runJobs(t, jobs)
	if _, err := os.Stat(results[0].Path); err != nil || len(server.Requests(http.MethodGet)) != 1 {
		t.Errorf("got %+v, %v", results[0], err)
	}
	for _, result := range results[1:] {
		if !errors.Is(result.Err, fs.ErrInvalid) {
			t.Errorf("got %+v", result)
		}
	}
}

func TestAJobsPublicHeaderReplacesItsBatchsPrivateOne(t *testing.T) {
	job := fetch.Job{URL: webtest.Start(t, echoing("X-Locale")).URL + "/a"}.With(fetch.WithPublicHeader("X-Locale", "de"))
	if _, saved := runJobs(t, []fetch.Job{job}, fetch.WithHeader("X-Locale", "fr")); saved["a"] != "de" {
		t.Errorf("got %v", saved)
	}
}

func TestOneVersionCannotStandForAWholeBatch(t *testing.T) {
	feed := webtest.Start(t, edition{"old", `"1"`, lastYear}.serve).URL
	results, _ := runJobs(t, []fetch.Job{{URL: feed + "/a"}}, fetch.WithIfChanged(fetch.Info{Version: `"1"`}))
	if !errors.Is(results[0].Err, fs.ErrInvalid) {
		t.Errorf("got %+v", results)
	}
}

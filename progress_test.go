package fetch_test

import (
	"cmp"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// threeFiles has 11 bytes.
var threeFiles = testfile.Tree{"a": "hello", "empty": "", "sub/b": "world!"}

// reports collects a call's reports. It has no lock, so the race detector finds any that overlap.
type reports []fetch.Progress

func (r *reports) option() fetch.Option {
	return fetch.WithProgress(func(p fetch.Progress) { *r = append(*r, p) })
}

// check fails unless the counts never fall, stay within the totals, and end at those given, with a last report for each file.
func (r *reports) check(t *testing.T, results []fetch.Result, files int, bytes int64) {
	t.Helper()
	var before fetch.Progress
	for _, p := range *r {
		isOfResult := slices.ContainsFunc(results, func(result fetch.Result) bool {
			return result.Index == p.Index && result.URL == p.URL && result.Path == p.Path
		})
		switch {
		case !isOfResult, cmp.Or(p.Path, p.URL) == "":
			t.Errorf("%+v is about none of %+v", p, results)
		case p.FilesDone < before.FilesDone, p.FilesDone > before.FilesDone+1, p.BytesDone < before.BytesDone:
			t.Errorf("%+v follows %+v", p, before)
		case p.Files != -1 && p.Files != files, p.Bytes != -1 && p.BytesDone > p.Bytes:
			t.Errorf("%+v has wrong totals", p)
		}
		before = p
	}
	if before.FilesDone != files || before.Files != files || before.Bytes != bytes || bytes >= 0 && before.BytesDone != bytes {
		t.Errorf("the final report is %+v, want %d files and %d bytes", before, files, bytes)
	}
}

func parsedSHA256(text string) fetch.Checksum {
	sum, _ := fetch.ParseChecksum(sha256Of([]byte(text)))
	return sum
}

func TestProgressEndsAtTheTotals(t *testing.T) {
	type results = iter.Seq[fetch.Result]
	ctx, client := t.Context(), webClient(t, fetch.Config{CacheDir: t.TempDir()})
	list := func(dir string, lines ...string) iter.Seq[fetch.Job] {
		return client.ReadJobs(strings.NewReader(strings.ReplaceAll(strings.Join(lines, "\n"), "@", fileURL(t, dir))), nil)
	}
	for name, test := range map[string]struct {
		files int
		bytes int64
		call  func(t *testing.T, from, to string, o fetch.Option) results
	}{
		"a list without sizes": {2, -1, func(_ *testing.T, from, to string, o fetch.Option) results {
			return client.DownloadAll(ctx, list(from, "@/a", "@/sub/b"), fetch.WithDir(to), o)
		}},
		"a list with sizes, a repeat, a failure and a bad line": {3, 17, func(_ *testing.T, from, to string, o fetch.Option) results {
			jobs := list(from, "@/a", " size=5", "@/a", " size=5", "@/gone", " size=7", "::")
			return client.DownloadAll(ctx, jobs, fetch.WithDir(to), fetch.WithNamesFirst(), o)
		}},
		"a mirror": {3, 11, func(t *testing.T, from, to string, o fetch.Option) results {
			return client.Mirror(ctx, fileURL(t, from), to, o)
		}},
		"a mirror of index pages, whose links may be folders": {2, -1, func(t *testing.T, from, to string, o fetch.Option) results {
			mux := http.NewServeMux()
			mux.Handle("/", http.FileServer(http.Dir(from)))
			mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, `<html><title>Index of /</title><a href="a">a</a><a href="sub">sub</a></html>`)
			})
			server := httptest.NewServer(mux)
			t.Cleanup(server.Close)
			return client.Mirror(ctx, server.URL+"/", to, o)
		}},
		"copies of named files": {2, 11, func(t *testing.T, from, to string, o fetch.Option) results {
			return client.CopyAll(ctx, []string{fileURL(t, from) + "/a", fileURL(t, from) + "/sub/b"}, fileURL(t, to), o)
		}},
		"copies of a folder": {3, 11, func(t *testing.T, from, to string, o fetch.Option) results {
			return client.CopyAll(ctx, []string{fileURL(t, from)}, fileURL(t, to), fetch.WithRecursion(), o)
		}},
		"a sync that deletes": {3, 11, func(t *testing.T, from, to string, o fetch.Option) results {
			return client.Sync(ctx, from, testfile.Tree{"extra": "x"}.Write(t, to), fetch.WithDelete(), o)
		}},
		"an idle sync": {3, 11, func(t *testing.T, from, to string, o fetch.Option) results {
			return client.Sync(ctx, from, threeFiles.Write(t, to), o)
		}},
		"a sync with a filter": {2, 6, func(_ *testing.T, from, to string, o fetch.Option) results {
			return client.Sync(ctx, from, to, fetch.WithExclude("a"), o)
		}},
		"a move of a file and two folders": {3, 13, func(t *testing.T, from, to string, o fetch.Option) results {
			testfile.Tree{"more/c": "12"}.Write(t, from)
			testfile.Tree{"sub/old": "", "more/old": ""}.Write(t, to) // so that no folder is renamed whole
			sources := []string{filepath.Join(from, "a"), filepath.Join(from, "sub"), filepath.Join(from, "more")}
			return client.Move(ctx, sources, to, fetch.WithRecursion(), o)
		}},
		"a lock": {3, 11, func(t *testing.T, from, to string, o fetch.Option) results {
			jobs := slices.Values([]fetch.Job{{URL: fileURL(t, from)}})
			return client.Lock(ctx, filepath.Join(to, "lock"), jobs, fetch.WithRecursion(), o)
		}},
		"a renewal that looks for the pins it left out": {1, 5, func(t *testing.T, from, to string, o fetch.Option) results {
			path, jobs := filepath.Join(to, "lock"), slices.Values([]fetch.Job{{URL: fileURL(t, from)}})
			_ = slices.Collect(client.Lock(ctx, path, jobs, fetch.WithRecursion()))
			return client.Lock(ctx, path, jobs, fetch.WithRecursion(), fetch.WithRenewal(), fetch.WithInclude("a"), o)
		}},
		"a verify of an equal, a different and a missing file": {3, 11, func(_ *testing.T, from, _ string, o fetch.Option) results {
			sum := parsedSHA256("hello")
			jobs := []fetch.Job{{Name: "a", Checksum: sum}, {Name: "sub/b", Checksum: sum}, {Name: "gone", Checksum: sum}}
			return client.Verify(ctx, slices.Values(jobs), fetch.WithDir(from), o)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var got reports
			results := slices.Collect(test.call(t, threeFiles.Write(t, t.TempDir()), t.TempDir(), got.option()))
			got.check(t, results, test.files, test.bytes)
		})
	}
}

func TestVerifyReportsAsItHashes(t *testing.T) {
	content := strings.Repeat("x", 1<<20)
	var got reports
	jobs := slices.Values([]fetch.Job{{Dir: testfile.Tree{"f": content}.Write(t, t.TempDir()), Name: "f", Checksum: parsedSHA256(content)}})
	got.check(t, slices.Collect(webClient(t, fetch.Config{}).Verify(t.Context(), jobs, got.option())), 1, 1<<20)
	if !slices.ContainsFunc(got, func(p fetch.Progress) bool { return p.Done == 1<<19 && p.BytesDone == p.Done && p.FilesDone == 0 }) {
		t.Errorf("no report is half way: %+v", got)
	}
}

func TestATotalThatComesAfterTheLastFileIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got reports
		hasResult := make(chan struct{})
		jobs := func(yield func(fetch.Job) bool) {
			yield(fetch.Job{URL: "data:,hello", Name: "a"})
			<-hasResult
		}
		var results []fetch.Result
		for result := range webClient(t, fetch.Config{}).DownloadAll(t.Context(), jobs, fetch.WithDir(t.TempDir()), got.option()) {
			if last := got[len(got)-1]; last.FilesDone != 1 || last.Files != -1 {
				t.Errorf("before the list has ended, the report is %+v", last)
			}
			results = append(results, result)
			close(hasResult)
		}
		got.check(t, results, 1, -1)
	})
}

func TestAJobsOwnProgressHasTheTotalsOfItsBatch(t *testing.T) {
	for _, batchReports := range []bool{true, false} {
		var own, rest reports
		jobs := slices.Values([]fetch.Job{{URL: "data:,hello", Name: "a"}, fetch.Job{URL: "data:,world!", Name: "b"}.With(own.option())})
		options := []fetch.Option{fetch.WithDir(t.TempDir()), fetch.WithJobs(1)}
		if batchReports {
			options = append(options, rest.option())
		}
		results := slices.Collect(webClient(t, fetch.Config{}).DownloadAll(t.Context(), jobs, options...))
		if last := own[len(own)-1]; last.FilesDone != 2 || last.BytesDone != 11 || own[0].Index != 1 {
			t.Errorf("the job got %+v", own)
		}
		if batchReports {
			rest.check(t, results[:1], 2, -1)
		}
	}
}

func TestACallAboutOneFileHasItsOwnTotals(t *testing.T) {
	var got reports
	result, err := webClient(t, fetch.Config{}).Download(t.Context(), "data:,hello", t.TempDir()+string(os.PathSeparator), got.option())
	if err != nil {
		t.Fatal(err)
	}
	got.check(t, []fetch.Result{result}, 1, 5)
}

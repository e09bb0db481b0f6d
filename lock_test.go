package fetch_test

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/testkit/webtest"
)

const md5OfA = "md5:0cc175b9c0f1b6a831c399e269772661"

func TestVerifyGivesAnErrorForEachFileThatIsNotRight(t *testing.T) {
	client, dir := clientOfWeb(t), t.TempDir()
	testfile.Tree{"right": "a", "wrong": "b"}.Write(t, dir)
	sum, _ := fetch.ParseChecksum(md5OfA)
	for name, want := range map[string]fetch.Result{
		"right":  {Status: fetch.Unchanged},
		"wrong":  {Status: fetch.Differs, Err: fetch.ErrChecksum},
		"absent": {Status: fetch.Missing, Err: fs.ErrNotExist},
	} {
		got := slices.Collect(client.Verify(t.Context(), slices.Values([]fetch.Job{{Name: name, Checksum: sum}}), fetch.WithDir(dir)))
		if len(got) != 1 || got[0].Status != want.Status || !errors.Is(got[0].Err, want.Err) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	got := slices.Collect(client.Verify(t.Context(), slices.Values([]fetch.Job{})))
	if len(got) != 1 || !errors.Is(got[0].Err, fetch.ErrChecksum) {
		t.Errorf("with no jobs, got %+v", got)
	}
}

func TestASpentListOfJobsIsAnError(t *testing.T) {
	jobs := clientOfWeb(t).ReadJobs(strings.NewReader("https://example.org/a\n"), nil)
	first, second := slices.Collect(jobs), slices.Collect(jobs)
	if len(first) != 1 || first[0].Err != nil || len(second) != 1 || !errors.Is(second[0].Err, fs.ErrInvalid) {
		t.Errorf("got %+v, and then %+v", first, second)
	}
}

func TestEveryChecksumOfAJobApplies(t *testing.T) {
	client, url := clientOfWeb(t), webtest.Start(t, webtest.Content([]byte("a"), `"1"`)).URL+"/a"
	const sha1OfA = "86f7e437faa5a7fce15d1ddcb9eaeaea377667b8"
	for md5, want := range map[string]error{md5OfA: nil, strings.Repeat("0", 32): fetch.ErrChecksum} {
		jobs := slices.Collect(client.ReadJobs(strings.NewReader("url,md5,sha1\n"+url+","+md5+","+sha1OfA), nil))
		inBatch := slices.Collect(client.DownloadAll(t.Context(), slices.Values(jobs), fetch.WithDir(t.TempDir()), fetch.WithNamesFirst()))
		_, alone := client.Download(t.Context(), url, filepath.Join(t.TempDir(), "a"), jobs[0].Options()...)
		if !errors.Is(inBatch[0].Err, want) || !errors.Is(alone, want) {
			t.Errorf("%s: got %v in a batch, and %v alone", md5, inBatch[0].Err, alone)
		}
	}
}

func TestAFailedListThatOthersCanReadGetsNoToken(t *testing.T) {
	url := webtest.Start(t, http.NotFound).URL + "/a?access_token=hunter22"
	list, err := os.Create(filepath.Join(t.TempDir(), "failed.txt"))
	if err != nil {
		t.Fatal(err)
	}
	defer list.Close()
	if err := list.Chmod(0o644); err != nil {
		t.Fatal(err)
	}
	_ = slices.Collect(clientOfWeb(t).DownloadAll(t.Context(), slices.Values([]fetch.Job{{URL: url}}), fetch.WithDir(t.TempDir()), fetch.WithFailedList(list)))
	if text, _ := os.ReadFile(list.Name()); strings.Contains(string(text), "hunter22") || !strings.HasPrefix(string(text), "!failed") {
		t.Errorf("the list is %q", text)
	}
}

func TestALockFileOverTheLimitIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fetch.lock")
	if err := errors.Join(os.WriteFile(path, []byte("# fetch lock 1\n"), 0o600), os.Truncate(path, 256<<20+1)); err != nil {
		t.Fatal(err)
	}
	got := slices.Collect(clientOfWeb(t).Lock(t.Context(), path, nil))
	if len(got) != 1 || !errors.Is(got[0].Err, fetch.ErrTooLarge) || !strings.Contains(got[0].Err.Error(), "256 MiB") {
		t.Errorf("got %+v", got)
	}
}

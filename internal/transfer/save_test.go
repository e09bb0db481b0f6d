package transfer_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fetch/fetch/internal/disk"
	"github.com/fetch/fetch/internal/disk/partfile"
	"github.com/fetch/fetch/internal/disk/provenance"
	"github.com/fetch/fetch/internal/format/checksum"
	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/testkit/remotetest"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/internal/transfer"
	"github.com/fetch/fetch/schemes"
)

type (
	script = []scripted.Reply
	setUp  = func(*transfer.Item, *options.Options)
)

var (
	first, second, large = testfile.Random(1, 1000), testfile.Random(2, 1000), testfile.Random(3, 2<<20)

	v1       scripted.Reply = scripted.File{Content: first, Version: "1", ModTime: testfile.Old}.Serve
	v2       scripted.Reply = scripted.File{Content: second, Version: "2"}.Serve
	nameless scripted.Reply = scripted.File{Content: first}.Serve
	busy                    = scripted.Fail(scripted.ErrOverloaded)
	gone                    = scripted.Fail(fs.ErrNotExist)
)

// growing always sends more than it announced, and announces more each time.
func growing() scripted.Reply {
	var size int64
	return func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
		size += 10
		return scripted.File{Content: first, Size: size}.Serve(ctx, req)
	}
}

// run saves a source that follows the script as dir's file "f".
func run(t *testing.T, dir string, replies script, setUp setUp) (result transfer.Result, requests int, err error) {
	handler, u := scripted.New(replies...), scripted.URL("ftp://host/f")
	h := remotetest.Handle(handler, options.Options{Segments: new(1)}).At(u)
	var local transfer.Disk
	defer local.Close()
	item := &transfer.Item{Source: &remote.File{Handle: h, URL: u}, Target: local.Folder(h, dir, nil), Path: []string{"f"}}
	if setUp != nil {
		setUp(item, h.Options)
	}
	result = transfer.Copy(t.Context(), item)
	return result, len(handler.Requests()), result.Err
}

func expecting(content []byte, trust checksum.Trust) setUp {
	sum, _ := checksum.Parse(fmt.Sprintf("%x", sha256.Sum256(content)))
	return func(item *transfer.Item, _ *options.Options) {
		item.Source.Expected = item.Source.Expected.With(sum, trust)
	}
}

func TestATransferEndsInOneVersionOrNoFile(t *testing.T) {
	for name, c := range map[string]struct {
		script   script
		setUp    setUp
		want     []byte
		err      error
		requests int
	}{
		"whole":                   {script: script{v1}, want: first, requests: 1},
		"empty":                   {script: script{scripted.File{}.Serve}, want: []byte{}, requests: 1},
		"cut":                     {script: script{scripted.Cut(400, v1), v1}, want: first, requests: 3},
		"cut, and changed":        {script: script{scripted.Cut(400, v1), v2}, want: second, requests: 3},
		"rewritten":               {script: script{scripted.Slow(1000, v1), v2}, want: second, requests: 3},
		"cut, with no version":    {script: script{scripted.Cut(400, nameless), nameless}, want: first, requests: 2},
		"always so":               {script: script{scripted.Cut(400, nameless)}, err: io.ErrUnexpectedEOF, requests: scripted.Attempts},
		"so, after four failures": {script: slices.Repeat(script{busy, busy, busy, busy, scripted.Cut(400, nameless)}, 9), err: scripted.ErrOverloaded, requests: 5 + 4},
		"growing without end":     {script: script{growing()}, err: schemes.ErrChanged, requests: scripted.Attempts},
		"a wrong checksum":        {script: script{v1}, setUp: expecting(second, checksum.Given), err: checksum.ErrMismatch, requests: 1},
		"a join that it refutes":  {script: script{scripted.Cut(400, nameless), scripted.File{Content: second}.Serve}, setUp: expecting(second, checksum.Given), want: second, requests: 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir, want := t.TempDir(), testfile.Tree{}
				if c.want != nil {
					want["f"] = string(c.want)
				}
				_, requests, err := run(t, dir, c.script, c.setUp)
				if !errors.Is(err, c.err) || requests != c.requests {
					t.Errorf("got %v, after %d requests", err, requests)
				}
				want.Check(t, dir)
			})
		})
	}
}

func TestASecondRunKeepsWhatItCanProve(t *testing.T) {
	for name, c := range map[string]struct {
		before, after scripted.Reply
		want          []byte
		result        transfer.Result
	}{
		"the same version": {v1, v1, first, transfer.Result{Status: transfer.Resumed, Bytes: 600, Size: 1000}},
		"another version":  {v1, v2, second, transfer.Result{Status: transfer.Saved, Bytes: 1000, Size: 1000}},
		"no version":       {nameless, nameless, first, transfer.Result{Status: transfer.Saved, Bytes: 1000, Size: 1000}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				_, _, interruption := run(t, dir, script{scripted.Cut(400, c.before), gone}, nil)
				got, _, err := run(t, dir, script{c.after}, nil)
				if interruption == nil || err != nil || got.Status != c.result.Status || got.Bytes != c.result.Bytes || got.Size != c.result.Size {
					t.Errorf("got %v, and then %+v, %v", interruption, got, err)
				}
				testfile.Tree{"f": string(c.want)}.Check(t, dir)
			})
		})
	}
}

func TestEveryRunRemovesARecordWhosePartWasDeleted(t *testing.T) {
	failsHalfway := func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
		if req.Offset > 0 {
			return gone(ctx, req)
		}
		return scripted.Cut(400, v2)(ctx, req)
	}
	skipping := func(_ *transfer.Item, o *options.Options) { o.IfExists = options.Skip }
	for name, c := range map[string]struct {
		before, after scripted.Reply
		setUp         setUp
		status        transfer.Status
	}{
		"saved":     {before: gone, after: v1, status: transfer.Saved},
		"unchanged": {before: v1, after: v1, status: transfer.Unchanged},
		"skipped":   {before: v1, after: v2, setUp: skipping, status: transfer.Skipped},
		"failed":    {before: v1, after: gone},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				_, _, _ = run(t, dir, script{c.before}, nil)
				_, _, _ = run(t, dir, script{failsHalfway}, nil)
				if err := os.Remove(filepath.Join(dir, "f.fetch-part")); err != nil {
					t.Fatal(err)
				}
				if got, _, err := run(t, dir, script{c.after}, c.setUp); got.Status != c.status {
					t.Errorf("got %+v, %v", got, err)
				}
				testfile.Tree{"f": string(first)}.Check(t, dir)
			})
		})
	}
}

func TestWhatBecomesOfAnExistingFile(t *testing.T) {
	choosing := func(choice options.IfExists) setUp {
		return func(_ *transfer.Item, s *options.Options) { s.IfExists = choice }
	}
	const mine = "mine"
	theirs, kept, replaced := string(first), testfile.Tree{"f": mine}, testfile.Tree{"f": string(first)}
	for name, c := range map[string]struct {
		local  string
		setUp  setUp
		status transfer.Status
		err    error
		want   testfile.Tree
	}{
		"a stranger":          {mine, nil, "", fs.ErrExist, kept},
		"the same version":    {theirs, nil, transfer.Unchanged, nil, replaced},
		"named":               {mine, func(item *transfer.Item, _ *options.Options) { item.Named = true }, transfer.Saved, nil, replaced},
		"the caller's sum":    {mine, expecting(first, checksum.Given), transfer.Saved, nil, replaced},
		"a server's sum":      {mine, expecting(first, checksum.Trust{Secure: true}), "", fs.ErrExist, kept},
		"skipped":             {mine, choosing(options.Skip), transfer.Skipped, nil, kept},
		"overwritten":         {mine, choosing(options.Overwrite), transfer.Saved, nil, replaced},
		"renamed":             {mine, choosing(options.Rename), transfer.Saved, nil, testfile.Tree{"f": mine, "f.1": theirs}},
		"refused, though one": {theirs, choosing(options.Fail), "", fs.ErrExist, replaced},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := testfile.Tree{"f": c.local}.Write(t, t.TempDir())
				got, _, err := run(t, dir, script{v1}, c.setUp)
				if got.Status != c.status || !errors.Is(err, c.err) {
					t.Errorf("got %+v, %v", got, err)
				}
				c.want.Check(t, dir)
			})
		})
	}
}

func TestExtraConnectionsAddSpeedAndNeverRisk(t *testing.T) {
	const rate = 128 << 10
	const alone = 16 * time.Second
	slow := scripted.Slow(rate, scripted.File{Content: large, Version: "1"}.Serve)
	for name, c := range map[string]struct {
		script   script
		segments int
		within   time.Duration
	}{
		"four at once":     {script{slow}, 4, alone/4 + time.Second},
		"as many as help":  {script{slow}, 0, alone / 2},
		"all refused":      {script{slow, gone}, 4, alone + time.Second},
		"all unanswered":   {script{slow, scripted.Hang}, 4, 2 * alone},
		"all cut":          {script{scripted.Cut(100_000, slow)}, 4, alone},
		"ranges ignored":   {script{slow, scripted.File{Content: large, Version: "1", NoRanges: true}.Serve}, 4, alone + time.Second},
		"another's answer": {script{scripted.Slow(rate, scripted.File{Content: testfile.Random(4, len(large)), Version: "0"}.Serve), slow}, 4, 2 * alone},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir, began := t.TempDir(), time.Now()
				_, _, err := run(t, dir, c.script, func(_ *transfer.Item, s *options.Options) { s.Segments = &c.segments })
				if err != nil || time.Since(began) > c.within {
					t.Errorf("got %v, after %s on the test's clock", err, time.Since(began))
				}
				testfile.Tree{"f": string(large)}.Check(t, dir)
			})
		})
	}
}

// The main connection has long finished when the extra one finds that the size was too small.
func TestAnExtraConnectionsFailureCountsEvenAtTheVeryEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := scripted.File{Content: large, Version: "1", Size: 1 << 20}
		reply := func(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
			if req.Offset == 0 {
				return scripted.Slow(600<<10, file.Serve)(ctx, req)
			}
			return scripted.Slow(590<<10, file.Serve)(ctx, req)
		}
		dir := t.TempDir()
		_, _, err := run(t, dir, script{reply}, func(_ *transfer.Item, s *options.Options) { s.Segments = new(2) })
		if !errors.Is(err, schemes.ErrChanged) {
			t.Errorf("got %v", err)
		}
		testfile.Tree{}.Check(t, dir)
	})
}

func TestAnEditDuringTheWaitForARivalSurvives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := testfile.Tree{"f": "old"}.Write(t, t.TempDir())
		folder := &disk.Folder{Path: dir}
		defer folder.Close()
		rival, err := partfile.Create(folder, "f", 0o666)
		if err != nil {
			t.Fatal(err)
		}
		edited := testfile.Tree{"f": "edited"}
		time.AfterFunc(time.Second, func() {
			edited.Write(t, dir)
			rival.Discard()
		})
		_, _, err = run(t, dir, script{v1}, func(item *transfer.Item, _ *options.Options) { item.Named = true })
		if !errors.Is(err, fs.ErrExist) {
			t.Errorf("got %v", err)
		}
		edited.Check(t, dir)
	})
}

func TestARivalsDownloadIsNoEdit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder := &disk.Folder{Path: t.TempDir()}
		defer folder.Close()
		rival, err := partfile.Create(folder, "f", 0o666)
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(time.Second+time.Millisecond, func() { // between two looks at the part
			_ = rival.Commit(t.Context(), provenance.Origin{Source: strings.Repeat("0", 32), ModTime: testfile.Old}, partfile.Finish{})
		})
		_, _, err = run(t, folder.Path, script{v1}, func(item *transfer.Item, _ *options.Options) { item.Named = true })
		if err != nil {
			t.Error(err)
		}
		testfile.Tree{"f": string(first)}.Check(t, folder.Path)
	})
}

// On a disk without attributes, as wine's is, this goes through the index.
func TestOnlyItsOwnDownloadIsTakenForTheSourceUnread(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		named := func(item *transfer.Item, _ *options.Options) { item.Named = true }
		expect := func(reply scripted.Reply, setUp setUp, status transfer.Status, bytes int64, content []byte) {
			t.Helper()
			if got, _, err := run(t, dir, script{reply}, setUp); err != nil || got.Status != status || got.Bytes != bytes {
				t.Errorf("got %+v, %v", got, err)
			}
			testfile.Tree{"f": string(content)}.Check(t, dir)
		}
		expect(v1, nil, transfer.Saved, 1000, first)
		expect(v1, nil, transfer.Unchanged, 0, first)
		twin := testfile.Tree{"f": string(second)}.Write(t, t.TempDir()) // of the same size and time
		if err := os.Rename(filepath.Join(twin, "f"), filepath.Join(dir, "f")); err != nil {
			t.Fatal(err)
		}
		expect(v1, named, transfer.Saved, 1000, first)
		expect(v2, nil, transfer.Saved, 1000, second)
	})
}

func TestAPartThatAppearsAfterTheListingIsTakenOver(t *testing.T) {
	dir := testfile.Tree{"f.fetch-part": "left by a killed run"}.Write(t, t.TempDir())
	_, _, err := run(t, dir, script{v1, v1}, func(item *transfer.Item, o *options.Options) {
		item.Target.URL, _ = disk.URL(dir)
		item.Planned, o.Fsync = &transfer.Planned{HasNoParts: true, Size: int64(len(first))}, true // to be flushed, it needs a part
	})
	if err != nil {
		t.Error(err)
	}
	testfile.Tree{"f": string(first)}.Check(t, dir)
}

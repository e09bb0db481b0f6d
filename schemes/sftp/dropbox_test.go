package sftp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// refusing gives each kind of request its answer.
func refusing(answers map[byte]int) sftptest.Gateway {
	return sftptest.Gateway{Plain: true, Request: func(kind byte) int {
		if kind == sftptest.Rmdir { // this server would remove a file by it
			kind = sftptest.Remove
		}
		if answer, ok := answers[kind]; ok {
			return answer
		}
		return sftptest.Pass
	}}
}

func refusingIf(answer int, is func(sftptest.Packet) bool) sftptest.Gateway {
	return sftptest.Gateway{Plain: true, Inspect: func(p sftptest.Packet) int {
		if is(p) {
			return answer
		}
		return sftptest.Pass
	}}
}

// refusingRenames answers the renamings that have these numbers. The first is only a probe.
func refusingRenames(answers map[int32]int) sftptest.Gateway {
	var count atomic.Int32
	return sftptest.Gateway{Plain: true, Request: func(kind byte) int {
		if kind != sftptest.Rename {
			return sftptest.Pass
		}
		if answer, ok := answers[count.Add(1)]; ok {
			return answer
		}
		return sftptest.Pass
	}}
}

// put uploads to "in/a.csv", and fails the test if another file is left unnamed.
func put(ctx context.Context, t *testing.T, g sftptest.Gateway, before testfile.Tree, source io.Reader) (after testfile.Tree, warnings string, err error) {
	var log strings.Builder
	home := before.Write(t, t.TempDir())
	client, url := connectWith(t, g, home, fetch.Config{Attempts: 2, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	_, err = client.Upload(ctx, url+"in/a.csv", source)
	after = testfile.Read(t, home)
	for name := range after {
		if name != "in/a.csv" && !strings.Contains(log.String(), name) {
			t.Errorf("%s is left, and not named in %q", name, log.String())
		}
	}
	return after, log.String(), err
}

func TestDropBoxes(t *testing.T) {
	const denied, failure, unsupported = sftptest.Denied, sftptest.Failure, sftptest.Unsupported
	onlyCSV := refusingIf(denied, func(p sftptest.Packet) bool { return p.Kind == sftptest.Open && !strings.HasSuffix(p.Name, ".csv") })
	noRename := refusing(map[byte]int{sftptest.Rename: denied, sftptest.Remove: denied})
	blind := refusing(map[byte]int{sftptest.Rename: denied, sftptest.Stat: denied, sftptest.Lstat: denied, sftptest.Opendir: denied})
	for name, c := range map[string]struct {
		sftptest.Gateway
		exists, piped    bool
		strays           int
		problem, warning string
	}{
		"no rename or delete":        {Gateway: noRename, piped: true},
		"a vague refusal to rename":  {Gateway: refusing(map[byte]int{sftptest.Rename: failure})},
		"the same, and no delete":    {Gateway: refusing(map[byte]int{sftptest.Rename: failure, sftptest.Remove: failure}), strays: 1},
		"only one extension":         {Gateway: onlyCSV, piped: true},
		"no exclusive opening":       {Gateway: refusingIf(failure, func(p sftptest.Packet) bool { return p.Exclusive }), exists: true},
		"posix-rename is refused":    {Gateway: sftptest.Gateway{Request: answering(unsupported, sftptest.Extended)}, exists: true},
		"no STAT, and a new folder":  {Gateway: refusing(map[byte]int{sftptest.Stat: unsupported, sftptest.Lstat: unsupported})},
		"everything is hidden":       {Gateway: blind, piped: true, warning: "stored in place"},
		"no rename onto a file":      {Gateway: refusingRenames(map[int32]int{2: failure}), exists: true},
		"a cut between renamings":    {Gateway: refusingRenames(map[int32]int{2: failure, 4: sftptest.Hangup}), exists: true, piped: true, problem: "lost"},
		"a way back at the retry":    {Gateway: refusingRenames(map[int32]int{2: failure, 4: sftptest.Hangup, 5: denied}), exists: true, warning: "old file"},
		"no way back":                {Gateway: refusingRenames(map[int32]int{2: failure, 4: sftptest.Hangup, 5: denied, 6: denied}), exists: true, strays: 1, warning: "old file"},
		"an old file, and no rename": {Gateway: noRename, exists: true, problem: "cannot be replaced safely"},
		"an old file, one extension": {Gateway: onlyCSV, exists: true, problem: "cannot be replaced safely"},
		"an old file that is hidden": {Gateway: blind, exists: true, problem: "may exist"},
		"an old file that is denied": {Gateway: refusing(map[byte]int{sftptest.Rename: denied, sftptest.Lstat: sftptest.Missing}), exists: true, problem: "may exist"},
	} {
		t.Run(name, func(t *testing.T) {
			before, source := testfile.Tree{}, io.Reader(strings.NewReader("new"))
			if c.exists {
				before["in/a.csv"] = "old"
			}
			if c.piped {
				source = io.MultiReader(source)
			}
			after, warnings, err := put(t.Context(), t, c.Gateway, before, source)
			if (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) || !strings.Contains(warnings, c.warning) {
				t.Errorf("got %v, and %q", err, warnings)
			}
			if want := map[bool]string{true: "new", false: "old"}[c.problem == ""]; after["in/a.csv"] != want || len(after) != 1+c.strays {
				t.Errorf("the server has %q", after)
			}
		})
	}
}

// A store that may not be listed denies a missing file, and yet renames a real one.
func TestDenialOfMissingFilesIsNoBanOnRenaming(t *testing.T) {
	for _, before := range []testfile.Tree{{"in/other": ""}, {"in/a.csv": "old"}} {
		home := before.Write(t, t.TempDir())
		g := refusingIf(sftptest.Denied, func(p sftptest.Packet) bool {
			if p.Exclusive && strings.HasSuffix(p.Name, "a.csv") {
				t.Error("the file was written under its own name")
			}
			_, err := os.Stat(filepath.Join(home, p.Name))
			return p.Kind == sftptest.Opendir || err != nil && !p.Exclusive && strings.Contains(p.Name, "in/")
		})
		client, url := connectWith(t, g, home, fetch.Config{Attempts: 1})
		_, err := client.Upload(t.Context(), url+"in/a.csv", strings.NewReader("new"))
		if err != nil {
			t.Error(err)
		}
		before["in/a.csv"] = "new"
		before.Check(t, home)
	}
}

func TestFailedUploadIsRemovedOrNamed(t *testing.T) {
	for _, rename := range []int{sftptest.Pass, sftptest.Denied} {
		for left, remove := range []int{sftptest.Pass, sftptest.Denied} {
			g := refusing(map[byte]int{sftptest.Rename: rename, sftptest.Remove: remove})
			broken := struct {
				io.Reader
				io.Seeker // gives a length, without which nothing is written in place before the source has ended
			}{io.MultiReader(strings.NewReader("part"), iotest.ErrReader(errors.New("broken"))), strings.NewReader("part and more")}
			after, warnings, err := put(t.Context(), t, g, nil, broken)
			if err == nil || len(after) != left || strings.Count(warnings, "unfinished") != left {
				t.Errorf("got %v and %q, and the server has %q", err, warnings, after)
			}
		}
	}
}

func TestAStreamThatFailsNeverReachesADropBox(t *testing.T) {
	g := refusing(map[byte]int{sftptest.Rename: sftptest.Denied, sftptest.Remove: sftptest.Denied})
	broken := errors.New("broken")
	after, _, err := put(t.Context(), t, g, nil, io.MultiReader(strings.NewReader("part"), iotest.ErrReader(broken)))
	if !errors.Is(err, broken) || len(after) > 0 {
		t.Errorf("got %v, and the server has %q", err, after)
	}
}

func TestCutUploadReplacesItsOwnPartAndNoMore(t *testing.T) {
	var writes atomic.Int32
	g := refusing(map[byte]int{sftptest.Rename: sftptest.Denied, sftptest.Remove: sftptest.Denied})
	refuse := g.Request
	g.Request = func(kind byte) int {
		if kind == sftptest.Write && writes.Add(1) == 2 {
			return sftptest.Hangup
		}
		return refuse(kind)
	}
	home, content := t.TempDir(), string(testfile.Random(1, 100<<10))
	client, url := connectWith(t, g, home, fetch.Config{Attempts: 2})
	if _, err := client.Upload(t.Context(), url+"a", strings.NewReader(content)); err != nil {
		t.Error(err)
	}
	if _, err := client.Upload(t.Context(), url+"a", strings.NewReader("new")); err == nil {
		t.Error("a whole file was overwritten in place")
	}
	testfile.Tree{"a": content}.Check(t, home)
}

func TestCancelledUploadIsRemoved(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	after, _, err := put(ctx, t, sftptest.Gateway{Request: func(kind byte) int {
		if kind == sftptest.Write {
			cancel()
			return sftptest.Hangup
		}
		return sftptest.Pass
	}}, nil, strings.NewReader("new"))
	if !errors.Is(err, context.Canceled) || len(after) > 0 {
		t.Errorf("got %v, and the server has %q", err, after)
	}
}

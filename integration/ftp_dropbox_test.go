package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/memnet"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// takingOnly refuses to give a file a name with another ending.
func takingOnly(ending string) script {
	return func(s *ftptest.Session, verb, argument string) bool {
		return (verb == "STOR" || verb == "RNTO") && !strings.HasSuffix("/"+argument, ending) && s.Reply("553 Bad name.")
	}
}

// wantStraysNamed returns how many files there are beside those that are wanted.
func wantStraysNamed(t *testing.T, root string, want testfile.Tree, said string) (strays int) {
	t.Helper()
	got := testfile.Read(t, root)
	for name, content := range want {
		if got[name] != content {
			t.Errorf("%s holds %q; want %q", name, got[name], content)
		}
	}
	for name := range got {
		if _, wanted := want[name]; wanted {
			continue
		}
		strays++
		if !strings.Contains(said, name) {
			t.Errorf("%s is left, and not named in %q", name, said)
		}
	}
	return strays
}

func TestFTPDropBoxes(t *testing.T) {
	noOverwriting := func(s *ftptest.Session, verb, argument string) bool {
		_, err := os.Stat(s.Path(argument))
		return verb == "RNTO" && err == nil && s.Reply("550 It exists.")
	}
	for name, c := range map[string]struct {
		script   script
		replaces bool
		strays   int
	}{
		"RNFR is denied":            {script: answers(map[string]string{"RNFR": "550 Permission denied.", "DELE": "550 Permission denied."})},
		"RNFR is unknown":           {script: answers(map[string]string{"RNFR": "502 No.", "DELE": "502 No."})},
		"RNTO is refused":           {script: answers(map[string]string{"RNTO": "553 No."})},
		"RNTO and DELE are refused": {script: answers(map[string]string{"RNTO": "553 No.", "DELE": "550 No."}), strays: 2},
		"DELE is vague":             {script: answers(map[string]string{"RNTO": "553 No.", "DELE": "550 No such file or access denied."}), strays: 2},
		"CWD is refused":            {script: answers(map[string]string{"CWD": "550 No."}), replaces: true},
		"CWD is put off":            {script: answers(map[string]string{"CWD": "450 No."}), replaces: true},
		"CWD and RNTO are refused":  {script: answers(map[string]string{"CWD": "502 No.", "RNTO": "553 No."})},
		"RNTO and SIZE are refused": {script: answers(map[string]string{"RNTO": "553 No.", "SIZE": "550 No.", "MDTM": "550 No."})},
		"one extension":             {script: takingOnly(".csv"), replaces: true},
		"one extension, bare":       {script: both(takingOnly(".csv"), refusingPaths(fileVerbs, "550 No.")), replaces: true},
		"one extension, as on IIS":  {script: both(takingOnly(".csv"), noOverwriting), replaces: true},
		"no DELE, as on IIS":        {script: both(answers(map[string]string{"DELE": "550 No."}), noOverwriting), replaces: true, strays: 1},
		"one name":                  {script: takingOnly("/r.csv")},
		"one name, bare":            {script: both(takingOnly("/r.csv"), refusingPaths(fileVerbs, "550 No."))},
	} {
		t.Run(name, func(t *testing.T) {
			server := startFTP(t, testfile.Tree{"in/other": "other"}, ftptest.Config{Script: c.script})
			first, firstWarnings := warnedClient(t)
			_, err := first.Upload(t.Context(), server.URL+"in/r.csv", iotest.HalfReader(strings.NewReader("first")))
			must(t, err)

			second, secondWarnings := warnedClient(t)
			_, err = second.Upload(t.Context(), server.URL+"in/r.csv", strings.NewReader("second"))
			want := testfile.Tree{"in/other": "other", "in/r.csv": "second"}
			if c.replaces {
				must(t, err)
			} else {
				want["in/r.csv"] = "first"
				wantError(t, err, fs.ErrPermission)
			}
			if strays := wantStraysNamed(t, server.Root, want, fmt.Sprint(firstWarnings, secondWarnings)); strays != c.strays {
				t.Errorf("%d files are left; want %d", strays, c.strays)
			}
		})
	}
}

func TestFTPWarnsWhereItCannotRuleOutAnOldFile(t *testing.T) {
	const denied = "550 Permission denied."
	server := startFTP(t, nil, ftptest.Config{Script: answers(map[string]string{"RNFR": denied, "SIZE": denied, "MDTM": denied, "LIST": denied})})
	client, warnings := warnedClient(t)
	_, err := client.Upload(t.Context(), server.URL+"f", strings.NewReader("new"))
	must(t, err)
	testfile.Tree{"f": "new"}.Check(t, server.Root)
	if !strings.Contains(warnings.String(), "stored in place") {
		t.Errorf("got %q", warnings)
	}
}

func TestFTPFailedUploadInPlaceIsRemovedOrNamed(t *testing.T) {
	for deletion, strays := range map[string]int{"": 0, "550 No.": 1} {
		ended := make(chan error, 1)
		server := startFTP(t, nil, ftptest.Config{Script: both(answers(map[string]string{"RNFR": "502 No.", "DELE": deletion}),
			func(s *ftptest.Session, verb, argument string) bool {
				if verb != "STOR" {
					return false
				}
				_ = os.WriteFile(s.Path(argument), data[:10], 0o644)
				ended <- s.Transfer(func(data io.ReadWriter) error {
					_, err := io.Copy(io.Discard, data)
					return err
				})
				return s.Reply("426 Aborted.")
			})})
		client, warnings := warnedClient(t)
		broken := errors.New("broken")
		source := struct {
			io.Reader
			io.Seeker // gives a length, without which nothing is written in place before the source has ended
		}{io.MultiReader(strings.NewReader("start"), iotest.ErrReader(broken)), bytes.NewReader(data)}
		_, err := client.Upload(t.Context(), server.URL+"r.csv", source)
		wantError(t, err, broken)
		if <-ended == nil && testenv.Has(testenv.Resets) {
			t.Error("the server saw a clean end")
		}
		if got := wantStraysNamed(t, server.Root, nil, warnings.String()); got != strays {
			t.Errorf("%q: %d files are left", deletion, got)
		}
	}
}

func TestFTPCancelledUploadWaitsForASlowLogin(t *testing.T) {
	t.Parallel()
	memnet.Test(t, func(t *testing.T, network *memnet.Network) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		server := startFTP(t, nil, ftptest.Config{Network: network, Script: func(s *ftptest.Session, verb, argument string) bool {
			switch verb {
			case "PASS":
				time.Sleep(2100 * time.Millisecond)
			case "STOR":
				_ = os.WriteFile(s.Path(argument), nil, 0o644)
				cancel()
				return true
			}
			return false
		}})
		_, err := newClient(t, fetch.Config{Dial: network.Dial}).Upload(ctx, "ftp://u:p@"+server.Addr+"/f", strings.NewReader("new"))
		wantError(t, err, context.Canceled)
		testfile.Tree{}.Check(t, server.Root)
	})
}

func TestATransientFaultInRenamingLeavesTheOldFileInPlace(t *testing.T) {
	var failed atomic.Bool
	server := startFTP(t, testfile.Tree{"f": "old"}, ftptest.Config{Script: func(s *ftptest.Session, verb, _ string) bool {
		return verb == "RNTO" && !failed.Swap(true) && s.Reply("451 Local error.")
	}})
	_, err := newClient(t, fetch.Config{}).Upload(t.Context(), server.URL+"f", strings.NewReader("new"))
	must(t, err)
	testfile.Tree{"f": "new"}.Check(t, server.Root)
	if moved := server.Commands("RNTO old-"); len(moved) > 0 {
		t.Errorf("the old file was moved aside: %q", moved)
	}
}

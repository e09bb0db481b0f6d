package integration

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

const fileVerbs = "SIZE MDTM RETR STOR RNFR RNTO DELE MKD STAT"

// refusingPaths gives a reply to those of the verbs that come with a path.
func refusingPaths(verbs, reply string) script {
	return func(s *ftptest.Session, verb, argument string) bool {
		hasPath := argument != "/" && strings.Contains(argument, "/")
		return hasPath && slices.Contains(strings.Fields(verbs), verb) && s.Reply("%s", reply)
	}
}

// warnedClient returns a client, and the warnings that it gives.
func warnedClient(t *testing.T) (*fetch.Client, *bytes.Buffer) {
	t.Helper()
	warnings := new(bytes.Buffer)
	logger := slog.New(slog.NewTextHandler(warnings, &slog.HandlerOptions{Level: slog.LevelWarn}))
	return newClient(t, fetch.Config{Logger: logger}), warnings
}

func TestFTPServersThatTakeOnlyBareNames(t *testing.T) {
	for name, script := range map[string]script{
		"for files":       refusingPaths(fileVerbs, "550 Permission denied."),
		"and for folders": refusingPaths(fileVerbs+" CWD", "550 No such file or directory."),
		"by 500":          refusingPaths(fileVerbs+" CWD", "500 Bad."),
		"by 502":          refusingPaths(fileVerbs, "502 No."),
		"by 504":          refusingPaths(fileVerbs, "504 Not for that parameter."),
		"by 450":          refusingPaths(fileVerbs+" CWD", "450 Unavailable."),
		"by 451":          refusingPaths(fileVerbs, "451 Failed."),
		"in transfers":    refusingPaths("RETR STOR", "553 Bad name."),
		"in renaming":     refusingPaths("RNFR RNTO", "553 Bad name."),
		"with no way back": both(refusingPaths(fileVerbs, "501 Bad name."), func(s *ftptest.Session, verb, argument string) bool {
			return verb == "CWD" && argument == "/" && s.Reply("550 No.")
		}),
	} {
		t.Run(name, func(t *testing.T) {
			server := startFTP(t, testfile.Tree{"f": "top", "a/f": "middle", "a/b/f": string(data)}, ftptest.Config{Script: script})
			fresh := func() *fetch.Client { return newClient(t, fetch.Config{Attempts: 1}) }
			wantContent(t, fresh(), server.URL+"a/b/f", data[500:], fetch.WithRange(500, 0))
			if info, err := fresh().Stat(t.Context(), server.URL+"a/b/f"); err != nil || info.Size != 1000 {
				t.Errorf("got %+v, %v", info, err)
			}
			if info, err := fresh().Stat(t.Context(), server.URL+"a/b"); err != nil || !info.Mode.IsDir() {
				t.Errorf("got %+v, %v", info, err)
			}
			_, err := readAll(t.Context(), fresh(), server.URL+"a/b/none")
			wantError(t, err, fs.ErrNotExist)
			for _, path := range []string{"a/b/f", "a/new/er/f"} {
				_, err = fresh().Upload(t.Context(), server.URL+path, strings.NewReader(path))
				must(t, err)
			}

			want := testfile.Tree{"f": "top", "a/f": "middle", "a/b/f": "a/b/f", "a/new/er/f": "a/new/er/f"}
			want.Check(t, server.Root)
			client, dir := fresh(), t.TempDir()
			_, err = tally(client.Mirror(t.Context(), server.URL, dir))
			must(t, err)
			want.Check(t, dir)
			wantContent(t, client, server.URL+"f", []byte("top"))
		})
	}
}

func TestFTPTemporaryRefusalOfAPathCostsOneAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		script script
		works  bool
	}{
		"of a path":    {refusingPaths("RETR", "450 Unavailable."), true},
		"of any name":  {answers(map[string]string{"RETR": "450 Busy."}), false},
		"with no SIZE": {answers(map[string]string{"RETR": "451 Busy.", "SIZE": "502 No."}), false},
		"with no CWD":  {answers(map[string]string{"RETR": "450 Busy.", "CWD": "550 No."}), false},
	} {
		server := startFTP(t, testfile.Tree{"a/f": "f"}, ftptest.Config{Script: c.script})
		_, err := readAll(t.Context(), newClient(t, fetch.Config{Attempts: 2}), server.URL+"a/f")
		if asked := server.Commands("RETR"); len(asked) != 2 || (err == nil) != c.works {
			t.Errorf("%s: got %v after %q", name, err, asked)
		}
	}
}

func TestFTPUploadToAServerThatDropsFolders(t *testing.T) {
	server := startFTP(t, testfile.Tree{"f": "top", "a/f": "old"}, ftptest.Config{Script: func(s *ftptest.Session, verb, argument string) bool {
		return slices.Contains(strings.Fields(fileVerbs), verb) && s.Handle(verb, path.Base(argument))
	}})
	for _, file := range []string{"a/f", "a/new/f"} {
		_, err := newClient(t, fetch.Config{}).Upload(t.Context(), server.URL+file, strings.NewReader("new"))
		must(t, err)
	}
	testfile.Tree{"f": "top", "a/f": "new", "a/new/f": "new"}.Check(t, server.Root)
}

func TestFTPDownloadsEnterNoFolderWherePathsWork(t *testing.T) {
	server := startFTP(t, testfile.Tree{"a/b/f": "f"}, ftptest.Config{})
	client := newClient(t, fetch.Config{})
	wantContent(t, client, server.URL+"a/b/f", []byte("f"))
	if entered := server.Commands("CWD"); len(entered) > 0 {
		t.Errorf("got %q", entered)
	}
	_, err := readAll(t.Context(), client, server.URL+"a/b/none")
	wantError(t, err, fs.ErrNotExist)
	if asked := server.Commands("RETR"); len(asked) != 2 {
		t.Errorf("got %q", asked)
	}
}

func TestFTPListingsOfWholePaths(t *testing.T) {
	const file, folder = "-rw-r--r-- 1 a a 1 Jan 01  2020 %s\r\n", "drw-r--r-- 1 a a 1 Jan 01  2020 %s\r\n"
	for prefix, safe := range map[string]bool{"/home/pub/": true, "pub/": true, "./": true, "/pub/": false, "/home/x/../pub/": false, "sub/": false} {
		listing := fmt.Sprintf(file+folder+folder, prefix+"a", prefix+"sub/", "/home/pub")
		server := startFTP(t, testfile.Tree{"home/pub/a": "1", "home/pub/sub/b": "2"},
			ftptest.Config{Home: "home", Script: listings(map[string]string{"pub": listing}, "226 OK")})
		dir := t.TempDir()
		_, err := tally(newClient(t, fetch.Config{}).Mirror(t.Context(), server.URL+"pub/", dir))
		if safe {
			must(t, err)
			testfile.Tree{"a": "1", "sub/b": "2"}.Check(t, dir)
		} else {
			wantError(t, err, fetch.ErrBlocked)
		}
	}
}

func TestFTPFailsForFilesThatMayNotBeRead(t *testing.T) {
	const listing = "A.TXT;1  1  3-FEB-2020 04:05\r\nSHUT.TXT;1  no privilege for attempted operation\r\n"
	server := startFTP(t, testfile.Tree{"pub/a.txt": "a"}, ftptest.Config{Script: listings(map[string]string{"pub": listing}, "226 OK")})
	client, dir := newClient(t, fetch.Config{}), t.TempDir()
	_, err := tally(client.Mirror(t.Context(), server.URL+"pub/", dir))
	wantError(t, err, fs.ErrPermission)
	testfile.Tree{"a.txt": "a"}.Check(t, dir)
	if err == nil || !strings.Contains(err.Error(), "shut.txt") {
		t.Errorf("got %v", err)
	}
}

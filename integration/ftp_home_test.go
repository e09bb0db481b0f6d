package integration

import (
	"path"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

// The way back to the login folder is pipelined with the next call's commands. If it is refused, those have run in the wrong folder.
func TestAnFTPSessionThatCannotGoHomeDoesNothingWhereItIs(t *testing.T) {
	t.Parallel()
	files := testfile.Tree{"f": "top", "gone": "1", "d/f": "in d", "d/gone": "2", "d/d/f": "in d/d"}
	server := startFTP(t, files, ftptest.Config{Script: func(s *ftptest.Session, verb, argument string) bool {
		return verb == "CWD" && path.IsAbs(argument) && s.Reply("550 No way back.")
	}})
	client := newClient(t, fetch.Config{})
	leaveHome := func() {
		for _, err := range client.List(t.Context(), server.URL+"d/") {
			must(t, err)
		}
	}
	leaveHome()
	wantContent(t, client, server.URL+"f", []byte("top"))
	leaveHome()
	wantContent(t, client, server.URL+"d/f", []byte("in d"))
	leaveHome()
	_, err := client.Upload(t.Context(), server.URL+"d/new", strings.NewReader("new"), fetch.WithIfExists(fetch.Fail))
	must(t, err)
	leaveHome()
	must(t, client.Remove(t.Context(), server.URL+"gone"))
	testfile.Tree{"f": "top", "d/f": "in d", "d/gone": "2", "d/d/f": "in d/d", "d/new": "new"}.Check(t, server.Root)
}

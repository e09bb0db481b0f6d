package integration

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/memnet"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func numberedFiles(count int) testfile.Tree {
	files := testfile.Tree{}
	for i := range count {
		files[fmt.Sprint(i)] = strings.Repeat("x", i+1)
	}
	return files
}

func TestARunOfFTPFilesAsksForEachPortEarly(t *testing.T) {
	t.Parallel()
	memnet.Test(t, func(t *testing.T, network *memnet.Network) {
		files := numberedFiles(4)
		server := startFTP(t, files, ftptest.Config{Network: network})
		c, dir := newClient(t, fetch.Config{Dial: network.Dial}), t.TempDir()
		for i := range len(files) {
			result := wantInBatch(t, c, server.URL+fmt.Sprint(i), dir, []byte(files[fmt.Sprint(i)]))
			if result.Size != int64(i+1) {
				t.Errorf("file %d was described with %d bytes", i, result.Size)
			}
		}
		commands := server.Commands("")
		from := slices.Index(commands, "RETR 2")
		if want := []string{"RETR 2", "EPSV", "SIZE 3", "MDTM 3", "RETR 3"}; !slices.Equal(commands[from:from+len(want)], want) {
			t.Errorf("got %q", commands)
		}
		_, err := c.Download(t.Context(), server.URL+"missing", dir+"/")
		wantError(t, err, fs.ErrNotExist)
		wantContent(t, c, server.URL+"1", []byte("xx"))
		if logins := server.Commands("USER"); len(logins) != 1 {
			t.Errorf("it took %d logins", len(logins))
		}
	})
}

func TestAnEarlyPortIsNeverTakenForATransfersResult(t *testing.T) {
	t.Parallel()
	memnet.Test(t, func(t *testing.T, network *memnet.Network) {
		files := numberedFiles(6)
		silentOnThird := func(s *ftptest.Session, verb, argument string) bool {
			return argument == "2" && sending(100, "")(s, verb, argument)
		}
		server := startFTP(t, files, ftptest.Config{Network: network, Script: silentOnThird})
		c, dir := newClient(t, fetch.Config{Dial: network.Dial, Attempts: 1, StallTimeout: 2 * time.Second}), t.TempDir()
		for i := range len(files) {
			wantInBatch(t, c, server.URL+fmt.Sprint(i), dir, []byte(files[fmt.Sprint(i)]))
		}
		if asked := server.Commands("EPSV"); len(asked) != len(files)+1 {
			t.Errorf("it went on asking early: %q", server.Commands(""))
		}
	})
}

func TestAServerThatTakesNoEarlyPortIsAskedForOnlyOne(t *testing.T) {
	for name, refusal := range map[string]string{"refused": "503 Transfer in progress", "dropped": "", "dropped before a revalidation": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			memnet.Test(t, func(t *testing.T, network *memnet.Network) {
				download := wantInBatch
				if name == "dropped before a revalidation" {
					download = wantDownload
				}
				var last atomic.Value
				var early atomic.Int32
				var refused atomic.Bool
				files := numberedFiles(6)
				script := func(s *ftptest.Session, verb, argument string) bool {
					if last.Swap(verb) == "RETR" && verb == "EPSV" {
						early.Add(1)
						return true
					}
					isRefused := refusal != "" && verb == "RETR" && argument == "1" && !refused.Swap(true)
					return isRefused && sending(100, refusal)(s, verb, argument)
				}
				server := startFTP(t, files, ftptest.Config{Network: network, Script: script})
				c, dir := newClient(t, fetch.Config{Dial: network.Dial, Attempts: 2, StallTimeout: time.Second}), t.TempDir()
				for i := range len(files) {
					download(t, c, server.URL+fmt.Sprint(i), dir, []byte(files[fmt.Sprint(i)]))
				}
				if early.Load() > 1 {
					t.Errorf("it asked early %d times: %q", early.Load(), server.Commands(""))
				}
			})
		})
	}
}

package integration

import (
	"slices"
	"sync/atomic"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/ftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func TestFTPTriesEPSVAgainIfPASVIsNoBetter(t *testing.T) {
	var failedOnce atomic.Bool
	script := func(s *ftptest.Session, verb, _ string) bool {
		if verb == "EPSV" && !failedOnce.Swap(true) {
			return s.Reply("229 (|||1|)")
		}
		return verb == "PASV" && s.Reply("502 No.")
	}
	server := startFTP(t, testfile.Tree{"a": string(data)}, ftptest.Config{Script: script})
	wantContent(t, newClient(t, fetch.Config{}), server.URL+"a", data)
}

func TestFTPAnnouncesEachTransferToAServerThatWantsPRET(t *testing.T) {
	script := answers(map[string]string{"FEAT": "211-Features\r\n211-pret\r\n211 End", "PRET": "200 OK."})
	server := startFTP(t, testfile.Tree{"sub/a": string(data)}, ftptest.Config{Script: script})
	client := newClient(t, fetch.Config{})
	wantContent(t, client, server.URL+"sub/a", data)
	for _, err := range client.List(t.Context(), server.URL+"sub/") {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got, want := server.Commands("PRET"), []string{"PRET RETR sub/a", "PRET LIST -a"}; !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}

func TestFTPListsAFolderWhateverPWDAnswers(t *testing.T) {
	for _, reply := range []string{`257 "/`, "257 /", "502 No."} {
		server := startFTP(t, testfile.Tree{"a": string(data), "sub/b": "b"}, ftptest.Config{Script: answers(map[string]string{"PWD": reply})})
		client := newClient(t, fetch.Config{})
		for entry, err := range client.List(t.Context(), server.URL+"sub/") {
			if err != nil || entry.Name != "b" {
				t.Errorf("%s: got %+v, %v", reply, entry, err)
			}
		}
		wantContent(t, client, server.URL+"a", data)
	}
}

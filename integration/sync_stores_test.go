//go:build linux

package integration

import (
	"fmt"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func (e emulator) syncClient(t *testing.T, scheme string) *fetch.Client {
	registry := fetch.NewRegistry()
	must(t, registry.Register(scheme, e.factory))
	return newClient(t, fetch.Config{Registry: registry, CacheDir: t.TempDir()})
}

func TestAMoveBetweenStoresKeepsMetadata(t *testing.T) {
	onEachEmulator(t, func(t *testing.T, scheme string, e emulator) {
		client, bucket := e.syncClient(t, scheme), scheme+"://data/"
		owner := fetch.WithHeader(map[string]string{"s3": "X-Amz-Meta-", "gs": "X-Goog-Meta-", "az": "X-Ms-Meta-"}[scheme]+"Owner", "ann")
		dir := testfile.Tree{"new": "1", "there": "2"}.Write(t, t.TempDir())
		_, err := tally(client.Sync(t.Context(), dir, bucket+"from", owner,
			fetch.WithHeader("Cache-Control", "max-age=60"), fetch.WithHeader("Content-Disposition", "attachment")))
		must(t, err)
		_, err = tally(client.Sync(t.Context(), dir, bucket+"to", owner, fetch.WithInclude("there")))
		must(t, err)

		_, err = tally(client.Sync(t.Context(), bucket+"from", t.TempDir(), fetch.WithMove()))
		wantError(t, err, fetch.ErrBlocked)
		counts, err := tally(client.Sync(t.Context(), bucket+"from", bucket+"to", fetch.WithMove()))
		if err != nil || counts[fetch.Deleted] != 2 {
			t.Fatalf("got %v, %v", counts, err)
		}
		for _, name := range []string{"new", "there"} {
			info, err := client.Stat(t.Context(), bucket+"to/"+name)
			must(t, err)
			got := fmt.Sprint(info.Metadata["owner"], ", ", info.Header.Get("Cache-Control"), ", ", info.Header.Get("Content-Disposition"))
			if got != "ann, max-age=60, attachment" || !info.KeptTime.Equal(testfile.Old) {
				t.Errorf("%s has %s, and the time %v", name, got, info.KeptTime)
			}
		}
	})
}

// Of the emulators, versitygw has no room for a key beside a folder of its name.
func TestAFileAndAFolderReplaceEachOtherInAStore(t *testing.T) {
	onEachEmulator(t, func(t *testing.T, scheme string, e emulator) {
		client, url := e.syncClient(t, scheme), scheme+"://data/kinds"
		for _, files := range []testfile.Tree{{"a/1": "1", "b": "2"}, {"a": "3", "b/2": "4"}} {
			_, err := tally(client.Sync(t.Context(), files.Write(t, t.TempDir()), url, fetch.WithDelete()))
			must(t, err)
			back := t.TempDir()
			_, err = tally(client.Sync(t.Context(), url, back))
			must(t, err)
			files.Check(t, back)
		}
	})
}

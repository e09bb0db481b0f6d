//go:build linux

package integration

import (
	"maps"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/testfile"
)

func TestAHeaderReachesUnchangedObjects(t *testing.T) {
	onEachEmulator(t, func(t *testing.T, scheme string, e emulator) {
		client, url := e.syncClient(t, scheme), scheme+"://data/headers/"
		dir := testfile.Tree{"a.html": "a"}.Write(t, t.TempDir())
		want := func(client *fetch.Client, status fetch.Status, cacheControl string, options ...fetch.Option) {
			t.Helper()
			got, err := tally(client.Sync(t.Context(), dir, url, options...))
			if err != nil || !maps.Equal(got, statuses{status: 1}) {
				t.Fatalf("got %v, %v; want it %s", got, err, status)
			}
			info, err := client.Stat(t.Context(), url+"a.html")
			if err != nil || info.Header.Get("Cache-Control") != cacheControl || info.Metadata["owner"] != "ann" {
				t.Fatalf("got %v and %v, %v; want %q", info.Header, info.Metadata, err, cacheControl)
			}
		}
		owner := fetch.WithHeader(map[string]string{"s3": "X-Amz-Meta-", "gs": "X-Goog-Meta-", "az": "X-Ms-Meta-"}[scheme]+"Owner", "ann")
		brief, long := fetch.WithHeader("Cache-Control", "no-cache"), fetch.WithHeader("Cache-Control", "max-age=60")
		want(client, fetch.Saved, "", owner)
		want(client, fetch.Saved, "", brief, fetch.WithDryRun())
		want(client, fetch.Saved, "no-cache", brief)
		want(client, fetch.Unchanged, "no-cache", brief)
		want(e.syncClient(t, scheme), fetch.Unchanged, "no-cache", brief, owner)
		want(client, fetch.Unchanged, "no-cache", fetch.WithHeader("X-Trace", "1"))
		want(client, fetch.Saved, "max-age=60", long)
		want(client, fetch.Saved, "no-cache", brief)

		for _, status := range []fetch.Status{fetch.Saved, fetch.Unchanged} {
			if result, err := client.Copy(t.Context(), "file://"+dir+"/a.html", url, long, fetch.WithKeepEqual()); result.Status != status {
				t.Errorf("a copy was %s, %v; want it %s", result.Status, err, status)
			}
		}
	})
}

func TestAnIdleSyncWithHeadersAsksAboutNoObject(t *testing.T) {
	p := newPair(t, "local", "s3")
	for _, name := range []string{"a", "b", "c"} {
		p.from.write(name, name, testfile.Old)
	}
	idleRequests := func(options ...fetch.Option) int {
		p.want(statuses{fetch.Saved: 3}, options...)
		p.faults.set(faultRules{})
		p.want(statuses{fetch.Unchanged: 3}, options...)
		requests, _ := p.faults.set(faultRules{})
		return requests
	}
	// No description of an object shows its ACL.
	if plain, withACL := idleRequests(), idleRequests(fetch.WithHeader("X-Amz-Acl", "private")); withACL != plain {
		t.Errorf("%d requests with the header, and %d without", withACL, plain)
	}
}

package s3_test

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/s3test"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes/schemetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	server := s3test.Start(t, s3test.Config{})
	schemetest.Suite{
		Scheme: "s3", Factory: configFor(server).New, Config: fetch.Config{Proxy: "direct"},
		Serve: func(t *testing.T, dir string) string {
			for name, content := range testfile.Read(t, dir) {
				server.Store("suite/"+name, s3test.Object{Data: []byte(content)})
			}
			return "s3://data/suite/"
		},
		Stored: func(_ *testing.T, name string) []byte {
			stored, _ := server.Object("suite/" + name)
			return stored.Data
		},
	}.Run(t)
}

var oddKeys = []string{
	"dt=10%3A00", "dt=10:00", "n#1", "q?x", "a+b", "a b", "a%2Fb", "a/b", "a", "a//b", "../x", "a/./b", "a/../b", "/rooted", ".", "..",
	"100%", "grüße/日本", `back\slash`, "<&>\"'", "!$()*,;@[]^`{|}~", " spaced ", "x&y=z;w +/in", "two\nlines", "a\ttab",
}

func TestKeysAreLiteral(t *testing.T) {
	t.Parallel()
	for name, connect := range map[string]func(*testing.T, *s3test.Server) *fetch.Client{
		"in the path": func(t *testing.T, server *s3test.Server) *fetch.Client {
			return newClient(t, configFor(server), trusting())
		},
		"on a virtual host": func(t *testing.T, server *s3test.Server) *fetch.Client {
			return amazonClient(t, server, "us-east-1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := s3test.Start(t, s3test.Config{TLS: true})
			client := connect(t, server)
			for _, key := range oddKeys {
				_, err := client.Upload(t.Context(), "s3://data/"+key, strings.NewReader(key))
				must(t, err)
				wantStored(t, server, key, []byte(key))
			}
			wantListedURLsToOpen(t, client)
			for _, key := range oddKeys {
				must(t, client.Remove(t.Context(), "s3://data/"+key))
				if _, found := server.Object(key); found {
					t.Errorf("%q is still there", key)
				}
			}
		})
	}
}

func wantListedURLsToOpen(t *testing.T, client *fetch.Client) {
	entries, err := list(t, client, "s3://data/", fetch.WithRecursion())
	must(t, err)
	var opened []string
	for _, entry := range entries {
		if !entry.Mode.IsDir() {
			content, err := read(t, client, entry.URL.String())
			must(t, err)
			opened = append(opened, content)
		}
	}
	slices.Sort(opened)
	if want := slices.Sorted(slices.Values(oddKeys)); !slices.Equal(opened, want) {
		t.Errorf("the listed URLs open %q; want %q", opened, want)
	}
}

func TestAPrefixIsLiteralWithOrWithoutASignature(t *testing.T) {
	t.Parallel()
	const folder = "x&y=z;w +%41#?/"
	server := s3test.Start(t, s3test.Config{Public: true})
	server.Load(map[string]string{folder + "1": "", folder + "2>>>": "", folder + "3": ""})
	unsigned := configFor(server)
	unsigned.Credentials = nil
	for _, client := range []*fetch.Client{newClient(t, configFor(server), fetch.Config{}), newClient(t, unsigned, fetch.Config{})} {
		if entries, err := list(t, client, "s3://data/"+folder); err != nil || len(entries) != 3 {
			t.Errorf("got %v and %v", entries, err)
		}
	}
}

func TestNoKeyLandsOnAnothersFile(t *testing.T) {
	t.Parallel()
	server, client := start(t, fetch.Config{})
	for _, key := range oddKeys {
		server.Store("odd/"+key, s3test.Object{Data: []byte(key)})
	}
	outer := t.TempDir()
	results := map[string]fetch.Result{}
	for result := range client.Mirror(t.Context(), "s3://data/odd/", outer+"/in") {
		results[strings.TrimPrefix(result.URL, "s3://data/odd/")] = result
	}
	for _, key := range []string{"n#1", "q?x", "a+b", "a b", "dt=10%3A00", "/rooted"} {
		if result := results[key]; result.Status != fetch.Saved {
			t.Errorf("%q gave %+v", key, result)
		}
	}
	owners := map[string]string{}
	for key, result := range results {
		content, err := os.ReadFile(result.Path)
		if result.Err != nil || err != nil {
			continue
		}
		if other, isTaken := owners[string(content)]; isTaken {
			t.Errorf("%q and %q share %s", key, other, result.Path)
		}
		owners[string(content)] = key
	}
	for name := range testfile.Read(t, outer) {
		if !strings.HasPrefix(name, "in/") {
			t.Errorf("%q is outside the target", name)
		}
	}
}

func TestAServersAddressIsNoBucket(t *testing.T) {
	t.Parallel()
	server, client := start(t, fetch.Config{})
	for _, url := range []string{"s3://localhost:9000/data/key", "s3:///key", "s3://../key"} {
		_, err := read(t, client, url)
		wantError(t, err, fs.ErrInvalid)
	}
	wantRequests(t, server, "", 0)
}

func TestRemovingAMissingKeyFails(t *testing.T) {
	t.Parallel()
	_, client := start(t, fetch.Config{})
	wantError(t, client.Remove(t.Context(), "s3://data/missing"), fs.ErrNotExist)
}

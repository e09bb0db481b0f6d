package archive_test

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/archive"
	"github.com/fetch/fetch/internal/testkit/bucket"
)

func TestArchivesWhoseKeysDifferAfterAHash(t *testing.T) {
	var store bucket.Bucket
	registry := fetch.NewRegistry()
	err := registry.Register("store", store.New)
	if err != nil {
		t.Fatal(err)
	}
	client, err := fetch.New(fetch.Config{Registry: registry})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	dir := t.TempDir()
	for _, name := range []string{"n#1 a", "n#2 a"} {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write([]byte(name))
		w.Close()
		store.Put(name+".gz", bucket.Object{Data: packed.Bytes()})

		url := "store://b/" + name + ".gz"
		result, err := archive.Unpacker{Client: client}.Extract(t.Context(), url, dir)
		content, _ := os.ReadFile(filepath.Join(dir, name))
		if err != nil || result.URL != url || string(content) != name {
			t.Errorf("%s: got %+v and %q", name, result, content)
		}
	}
}

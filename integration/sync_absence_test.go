package integration

import (
	"errors"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/bucket"
	"github.com/fetch/fetch/internal/testkit/sftptest"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes/sftp"
)

// A store has room for both the file "swap" and "swap/in". Some SFTP servers answer a
// question about the second with a plain failure, and not with "no such file".
func TestAKeyBelowAFileOfTheSourceIsDeleted(t *testing.T) {
	source, store := testfile.Tree{"swap": "file"}.Write(t, t.TempDir()), new(bucket.Bucket)
	store.Put("swap/in", bucket.Object{Data: []byte("old")})
	server, registry := sftptest.Start(t, source), fetch.NewRegistry()
	must(t, errors.Join(registry.Register("store", store.New), registry.Register("sftp", sftp.Config{Dir: server.Dir, NoAgent: true}.New)))
	client, err := fetch.New(fetch.Config{Registry: registry, CacheDir: t.TempDir()})
	must(t, err)
	defer client.Close()
	for result := range client.Sync(t.Context(), "sftp://ann:secret@"+server.Addr+"/~/", "store://bucket/", fetch.WithDelete()) {
		must(t, result.Err)
	}
	_, hasFile := store.Get("swap")
	if _, hasExtra := store.Get("swap/in"); hasExtra || !hasFile {
		t.Errorf("has the file: %t; has the extra: %t", hasFile, hasExtra)
	}
}

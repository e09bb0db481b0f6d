package gs_test

import (
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/internal/testkit/mockstore"
)

func TestOnlyNewHeadersKeepTheStorageClass(t *testing.T) {
	for content, want := range map[string]string{"old": "COLDLINE", "new": ""} {
		m, c := start(t)
		m.store(object{Name: "key", StorageClass: "COLDLINE", data: []byte("old")})
		mockstore.Must(t, c.Put(key, []byte(content), fetch.WithHeader("Cache-Control", "no-store"), fetch.WithKeepEqual()))
		if o := m.get("key"); o.StorageClass != want || o.CacheControl != "no-store" {
			t.Errorf("with %s bytes, got %q and %q", content, o.StorageClass, o.CacheControl)
		}
	}
}

package schemetest_test

import (
	"testing"

	"github.com/fetch/fetch/internal/testkit/bucket"
	"github.com/fetch/fetch/internal/testkit/testenv"
	"github.com/fetch/fetch/internal/testkit/testfile"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/schemetest"
)

// suiteFor checks a handler of store, which is loaded from the folder and has none of its own.
func suiteFor(store *bucket.Bucket, handler schemes.Handler, prefix string) schemetest.Suite {
	return schemetest.Suite{
		Scheme:  "store",
		Factory: func(*schemes.Env) (schemes.Handler, error) { return handler, nil },
		Serve: func(t *testing.T, dir string) string {
			for name, content := range testfile.Read(t, dir) {
				store.Put(prefix+name, bucket.Object{Data: []byte(content)})
			}
			return "store://b/" + prefix
		},
		Stored: func(_ *testing.T, name string) []byte {
			object, _ := store.Get(prefix + name)
			return object.Data
		},
	}
}

func TestAStoreWithNoFolderPasses(t *testing.T) {
	t.Run("in small pages", func(t *testing.T) {
		store := &bucket.Bucket{PageSize: 2}
		suiteFor(store, store, "").Run(t)
	})
	t.Run("that takes no uploads", func(t *testing.T) {
		testenv.Long(t)
		type uploadless interface {
			schemes.Handler
			schemes.Describer
			schemes.Remover
			schemes.Renamer
		}
		store := new(bucket.Bucket)
		suiteFor(store, struct{ uploadless }{store}, "").Run(t)
	})
	t.Run("below a prefix", func(t *testing.T) {
		testenv.Long(t)
		store := new(bucket.Bucket)
		suiteFor(store, store, "100% a/#b/").Run(t)
	})
}

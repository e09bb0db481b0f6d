package cli_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/cli"
	"github.com/fetch/fetch/internal/testkit/bucket"
)

func TestMain(m *testing.M) {
	build := func(config cli.Config) func() { return func() { os.Exit(cli.Main(config)) } }
	testscript.Main(m, map[string]func(){
		"plain":  build(cli.Config{}),
		"acme":   build(cli.Config{Name: "acme", Version: "7.1", Register: registerStore}),
		"broken": build(cli.Config{Name: "broken", Register: func(*fetch.Registry) error { return errors.New("no licence") }}),
	})
}

// registerStore fails if it is called twice, or before the built-in schemes are in.
func registerStore(registry *fetch.Registry) error {
	if names := registry.Schemes(); !slices.Contains(names, "sftp") || !slices.Contains(names, "gopher") {
		return fmt.Errorf("the schemes are %q", names)
	}
	registry.Unregister("gopher")
	store := new(bucket.Bucket)
	for _, key := range []string{"d/a.txt", "d/e/b.txt", "odd/100% #1?", "odd/../x", "odd/end "} {
		store.Put(key, bucket.Object{Data: []byte(key + "\n"), MediaType: "text/plain"})
	}
	return cmp.Or(registry.Register("store", store.New), registry.Register("warehouse", store.New))
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Setup: func(env *testscript.Env) error {
		env.Setenv("GORACE", "atexit_sleep_ms=0")
		return nil
	}})
}

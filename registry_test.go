package fetch_test

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes/data"
)

func TestRegistryChecksNamesAndIgnoresCase(t *testing.T) {
	var registry fetch.Registry
	for want, names := range map[error][]string{nil: {"Git+SSH", "gone"}, fs.ErrInvalid: {"", "c", "1a", "a:b", "a b", " ab"}} {
		for _, name := range names {
			if err := registry.Register(name, data.Config{}.New); !errors.Is(err, want) {
				t.Errorf("%q: got %v", name, err)
			}
		}
	}
	registry.Unregister("GONE")
	if !slices.Equal(registry.Schemes(), []string{"git+ssh"}) {
		t.Errorf("got %q", registry.Schemes())
	}
}

func TestClientKeepsTheSchemesThatItWasMadeWith(t *testing.T) {
	registry := fetch.NewRegistry()
	registry.Unregister("file")
	client, err := fetch.New(fetch.Config{Registry: registry})
	if err != nil {
		t.Fatal(err)
	}
	registry.Unregister("data")
	if _, err := client.Stat(t.Context(), "DATA:,a"); err != nil {
		t.Error(err)
	}
	_, err = client.Open(t.Context(), "file:///")
	if !errors.Is(err, fetch.ErrUnknownScheme) || !strings.Contains(err.Error(), "data, ftp, ftpes, ftps, gopher, http, https, mailto") || !slices.Contains(fetch.NewRegistry().Schemes(), "file") {
		t.Errorf("got %v", err)
	}
}

package schemetest

import (
	"io"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
)

// standIn takes the handler's place in a second client. It gets the requests that
// the handler would, with their logins, and has its answers judged as the handler's are.
type standIn struct {
	schemes.HandlerFunc
	traits schemes.Traits
}

func (s standIn) Traits() schemes.Traits { return s.traits }

// readFrom reads name to its end, with open in the handler's place.
func (f *fixture) readFrom(t *testing.T, open schemes.HandlerFunc, name string) error {
	config := f.Config
	config.Registry = fetch.NewRegistry()
	must(t, config.Registry.Register(f.scheme.Name, func(*schemes.Env) (schemes.Handler, error) {
		return standIn{open, f.traits}, nil
	}))
	r, err := newClient(t, config).Open(t.Context(), f.url(name))
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = r.WriteTo(io.Discard)
	return err
}

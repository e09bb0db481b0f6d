package schemetest

import (
	"io"
	"testing"

	"github.com/fetch/fetch"
	"github.com/fetch/fetch/schemes"
)

// stubHandler replaces the handler in a second client. It gets the requests that the
// handler would, with their logins, and its responses are checked as the handler's are.
type stubHandler struct {
	schemes.HandlerFunc
	traits schemes.Traits
}

func (s stubHandler) Traits() schemes.Traits { return s.traits }

// readFrom reads name to its end, with open in place of the handler.
func (f *fixture) readFrom(t *testing.T, open schemes.HandlerFunc, name string) error {
	config := f.Config
	config.Registry = fetch.NewRegistry()
	must(t, config.Registry.Register(f.scheme.Name, func(*schemes.Env) (schemes.Handler, error) {
		return stubHandler{open, f.traits}, nil
	}))
	r, err := newClient(t, config).Open(t.Context(), f.url(name))
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = r.WriteTo(io.Discard)
	return err
}

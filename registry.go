package fetch

import (
	"maps"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/data"
	"github.com/fetch/fetch/schemes/file"
	"github.com/fetch/fetch/schemes/ftp"
	"github.com/fetch/fetch/schemes/gopher"
	"github.com/fetch/fetch/schemes/http"
	"github.com/fetch/fetch/schemes/mailto"
	"github.com/fetch/fetch/uri"
)

// Registry maps schemes to the factories of their handlers. The zero value is
// empty. [New] reads it once, so later changes leave that client alone. It is
// not safe to change concurrently.
type Registry struct {
	factories map[string]schemes.Factory
}

// NewRegistry returns a new registry of the built-in schemes.
func NewRegistry() *Registry {
	return &Registry{factories: map[string]schemes.Factory{
		"data":   data.Config{}.New,
		"file":   file.Config{}.New,
		"ftp":    ftp.Config{}.New,
		"ftpes":  ftp.Config{}.New,
		"ftps":   ftp.Config{}.New,
		"gopher": gopher.Config{}.New,
		"http":   http.Config{}.New,
		"https":  http.Config{}.New,
		"mailto": mailto.Config{}.New,
	}}
}

// Register adds a scheme, or replaces its handler. The name may be in any case.
// It has two letters at least, since one would be a Windows drive.
func (r *Registry) Register(scheme string, factory schemes.Factory) error {
	if !isSchemeName(scheme) {
		return fault.Invalid("%q is no scheme name: a letter, then one or more letters, digits, +, - or .", scheme)
	}
	if factory == nil {
		return fault.Invalid("the factory for %s is nil", scheme)
	}
	if r.factories == nil {
		r.factories = map[string]schemes.Factory{}
	}
	r.factories[strings.ToLower(scheme)] = factory
	return nil
}

func isSchemeName(text string) bool {
	u, err := uri.Parse(text + "://host")
	return err == nil && len(text) >= 2 && u.Scheme() == strings.ToLower(text)
}

// Unregister removes a scheme, if it is there.
func (r *Registry) Unregister(scheme string) { delete(r.factories, strings.ToLower(scheme)) }

// Schemes returns the names of the schemes, in order.
func (r *Registry) Schemes() []string { return slices.Sorted(maps.Keys(r.factories)) }

package dispatch

import (
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Traits returns the traits of a scheme: those that its handler reports, and those that the
// standards give its name. A program may register any handler under such a name, and one that
// reports nothing must not thereby use up one-time links or send a password unasked.
func (d *Dispatcher) Traits(scheme string) (traits schemes.Traits) {
	if describer, ok := d.Handlers[scheme].(schemes.Describer); ok {
		traits = describer.Traits()
	}
	switch scheme {
	case "https", "ftps", "ftpes", "sftp":
		traits.Encrypted = true
	}
	switch scheme {
	case "http", "https":
		traits.HTTPSemantics, traits.OneTimeLinks, traits.IndexPages = true, true, true
	}
	return traits
}

// Traits returns the traits of the transfer's scheme.
func (s *scope) Traits() schemes.Traits { return s.traitsAt(s.URL) }

func (s *scope) traitsAt(u *uri.URL) schemes.Traits { return s.dispatcher.Traits(u.Scheme()) }

package dispatch

import (
	"net/http"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/internal/dispatch/pins"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Access is the caller's side of a transfer: its logins, its hooks and its options.
type Access struct {
	// Home is the URL that the caller named. Its login, Credential and Header
	// go to its origin alone.
	Home       *uri.URL
	Credential schemes.Credential
	Header     http.Header
	// PublicHeader goes to every server.
	PublicHeader http.Header
	// Authorizers give login fields on demand. If several are for one origin, the last is used.
	Authorizers []Authorizer
	// Jar, if not nil, replaces the client's cookie jar.
	Jar http.CookieJar

	// Known, if not nil, is the version that the caller has. Reading it fails with ErrNotModified.
	Known *version.Known
	// Replied, if not nil, is called with each reply, with this Index.
	Replied func(schemes.Reply)
	Index   int

	// Health is shared by the transfers of a batch, and otherwise nil.
	Health *health.Tracker
	// Pins is shared by the transfers of a call, or of a batch.
	Pins *pins.Map
	// Checksums will verify the bytes. It may be nil.
	Checksums Checksums
	// Decode asks for a compressed body, and decodes it.
	Decode bool
	// Ranged asks a web server for a range even if that is the whole file.
	Ranged bool
	// Paced says that the caller decides when, and whether, a body is read.
	Paced bool
	// MarkLinks is as in [schemes.Request].
	MarkLinks bool
	// Queues makes even a Paced request wait for a connection slot.
	Queues bool
	// ContentCheck, if set, may refuse each response. With a checksum the transfer goes on
	// and that decides: the refusal is then only used to explain a mismatch.
	ContentCheck ContentCheck
}

// HasChecksum reports that a checksum will verify the bytes.
func (a *Access) HasChecksum() bool { return a.Checksums != nil && !a.Checksums.IsZero() }

func (a *Access) isHomeOrigin(u *uri.URL) bool { return u == a.Home || u.Origin() == a.Home.Origin() }

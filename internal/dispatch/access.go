package dispatch

import (
	"net/http"

	"github.com/fetch/fetch/internal/base/version"
	"github.com/fetch/fetch/internal/dispatch/health"
	"github.com/fetch/fetch/internal/dispatch/pins"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Access is what a caller brings to a transfer.
type Access struct {
	// Home is the URL that the caller named. Its login, Credential and Header
	// go to its origin alone.
	Home       *uri.URL
	Credential schemes.Credential
	Header     http.Header
	// PublicHeader goes to every server.
	PublicHeader http.Header
	// Of the Authorizers for one origin, the last is asked.
	Authorizers []Authorizer
	// Jar, if not nil, takes the place of the client's.
	Jar http.CookieJar

	// Known, if not nil, is a version that is not worth reading.
	Known *version.Known
	// Replied, if not nil, is told of each reply, with this Index.
	Replied func(schemes.Reply)
	Index   int

	// Health is shared by the transfers of a batch, and otherwise nil.
	Health *health.Tracker
	// Pins is shared by the transfers of a call, or of a batch.
	Pins *pins.Map
	// Checksums may be nil.
	Checksums Checksums
	// Decode asks for a compressed body, and decodes it.
	Decode bool
	// Ranged asks a web server for a range even if that is the whole.
	Ranged bool
	// Paced says that the caller decides when, and whether, a body is read.
	Paced bool
	// MarkLinks is as in [schemes.Request].
	MarkLinks bool
	// Queues makes even a paced exchange wait its turn at the host.
	Queues bool
	// Screen, if set, may refuse each response. With ScreenAdvises a checksum has
	// the last word, and the refusal only explains a mismatch.
	Screen        ContentCheck
	ScreenAdvises bool
}

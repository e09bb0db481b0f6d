// Package schemes is the contract between a fetch client and the handlers of
// URL schemes.
//
// A handler makes one protocol exchange and reports facts. Redirects, retries,
// ranges, resume, checksums, limits and progress are the client's work, so a
// handler needs no code for them. Package schemetest checks a handler against
// this contract.
package schemes

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/fetch/fetch/uri"
)

// Handler opens the URLs of one scheme. It must be safe for concurrent use,
// and must give up promptly once a call's context ends.
//
// A handler may also implement [Stater], [Lister], [Uploader], [Encrypter],
// [Pooler] and [io.Closer].
type Handler interface {
	// Open starts reading req.URL. It must be safe to repeat. The context
	// stays alive until the response's body is closed.
	Open(ctx context.Context, req *Request) (*Response, error)
}

// HandlerFunc lets a function serve as a [Handler].
type HandlerFunc func(ctx context.Context, req *Request) (*Response, error)

// Open calls f.
func (f HandlerFunc) Open(ctx context.Context, req *Request) (*Response, error) {
	return f(ctx, req)
}

// Stater is a handler that can describe a resource without reading it.
type Stater interface {
	// Stat describes req.URL, following links. A folder is no error: its mode
	// has [io/fs.ModeDir]. When the server will not say, Stat returns
	// [errors.ErrUnsupported] and the client opens the resource instead.
	Stat(ctx context.Context, req *Request) (Info, error)
}

// Lister is a handler whose URLs can name folders.
type Lister interface {
	// List reads the folder at req.URL, with or without a trailing slash.
	// It returns [ErrNotDir] for a file.
	List(ctx context.Context, req *Request) (*Listing, error)
}

// Uploader is a handler that can store a file.
type Uploader interface {
	// Upload stores req.Body at req.URL. Unless the body is read to [io.EOF]
	// and stored whole, an existing file must stay intact, as far as the
	// protocol allows.
	Upload(ctx context.Context, req *UploadRequest) error
}

// Encrypter is a handler that can protect what it carries. The client then
// refuses a redirect from it to plain text, as it does from https.
type Encrypter interface {
	// Encrypts reports that nobody on the network can read or change what u gives.
	Encrypts(u *uri.URL) bool
}

// Pooler is a handler that keeps connections for reuse.
type Pooler interface {
	// CloseIdle closes those that are not in use, so that the process stays within its
	// limit on open files. It is called from within [Env.Dial] and [Env.Connect], so a
	// handler must not dial while it holds a lock that CloseIdle takes.
	CloseIdle()
}

// Factory makes the handler that one client uses for one scheme. It does no
// I/O. Handlers are not shared, so a strict client never reuses the
// connections of a lax one.
type Factory func(env *Env) (Handler, error)

// Env is what a client lends to its handlers. Every field is set, and a
// handler must change none of them.
type Env struct {
	// Connect opens a TCP connection to address on behalf of u, through the
	// proxy that applies to u, if any. It enforces the client's policy and
	// ConnectTimeout, so a handler must not reach the network any other way.
	Connect func(ctx context.Context, u *uri.URL, address string) (net.Conn, error)

	// Dial is Connect without the proxy, for a handler that talks to proxies
	// by itself.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// Proxy returns the proxy that applies to u, or nil. If the setting for u
	// cannot be used, the URL has no host, and Connect says what is wrong.
	Proxy func(u *uri.URL) *url.URL

	// TLS holds the trusted roots and client certificates. Clone it before use.
	TLS *tls.Config

	// LegacyTLS says that the caller allows RSA key exchange, TLS 1.0 and 1.1, and
	// a name only in the CN, besides what TLS does.
	LegacyTLS bool

	// Jar holds the cookies of calls that bring no login. See [Request.Jar].
	Jar http.CookieJar

	// Logger takes the protocol dialogue at debug level, and at warning level
	// what a user should know. No secret may reach it.
	Logger *slog.Logger

	// Connections is how many connections the client's downloads open to one
	// host, and so how many are worth keeping idle.
	Connections int

	// ConnectTimeout bounds a connection's set-up.
	ConnectTimeout time.Duration

	// StallTimeout is how long the client waits for a sign of life before it
	// ends a call's context.
	StallTimeout time.Duration
}

// Credential is a login. The zero value means that none was given.
type Credential struct {
	User, Password string

	// Fallback marks a stored login that is for no host in particular, as the
	// default entry of a .netrc is. A client sends it only once a server has refused.
	Fallback bool
}

// Request names the resource that a handler is asked for.
type Request struct {
	// URL has no user, password or fragment.
	URL *uri.URL

	// Credential is the login for this URL's host.
	Credential Credential

	// Header holds the caller's fields for this URL's host. It may be nil,
	// and must not be changed.
	Header http.Header

	// Jar holds the cookies of the call's login. If it is nil, that of [Env] does.
	Jar http.CookieJar

	// Offset and Length say which bytes are wanted; a Length of 0 means all
	// the rest. They are hints: the client copes with a body that starts
	// earlier, ends sooner or runs on.
	Offset, Length int64

	// Version is a hint: the version of which the caller holds a part.
	Version string

	// Joining is a hint that the body will be joined to others, so that a byte
	// of another version than the one described would make a mixture.
	Joining bool

	// Exclusive is a hint that the transfer wants a connection of its own.
	Exclusive bool

	// Paced is a hint that the body may lie unread for long, so it must hold up
	// no other transfer.
	Paced bool

	// Retry serves handlers that retry by themselves. It charges err to the
	// transfer's one budget, and says whether and when to try again.
	// A client always sets it.
	Retry func(err error) (wait time.Duration, ok bool)

	// Alive restarts the stall timer, if that is running. A handler calls it while
	// a long exchange, such as a listing, advances, or while a transfer waits its
	// turn on a connection that does. Any goroutine may call it, at any time.
	// A client always sets it.
	Alive func()
}

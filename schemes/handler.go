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
// A handler may also implement [Stater], [Lister], [Uploader], [Resumer], [Copier], [Remover], [BatchRemover], [PathResolver],
// [Renamer], [FolderMaker], [Dater], [Flusher], [Permalinker], [BucketLister], [Presigner], [Describer], [Pooler] and [io.Closer].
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
	// Stat describes req.URL, following symlinks. A folder is no error: its mode
	// has [io/fs.ModeDir]. When the server will not say, Stat returns
	// [errors.ErrUnsupported] and the client opens the resource instead.
	Stat(ctx context.Context, req *Request) (Info, error)
}

// Lister is a handler whose URLs can name folders.
type Lister interface {
	// List reads the folder at req.URL, with or without a trailing slash, or
	// one page of it. It returns [ErrNotDir] for a file.
	List(ctx context.Context, req *Request) (*Listing, error)
}

// Uploader is a handler that can store a file.
type Uploader interface {
	// Upload stores req.Body at req.URL. Unless the body is read to [io.EOF]
	// and stored whole, an existing file must stay intact, as far as the
	// protocol allows.
	Upload(ctx context.Context, req *UploadRequest) error
}

// Remover is a handler that can delete.
type Remover interface {
	// Remove deletes the file, symlink or empty folder at req.URL, and never what a
	// symlink leads to or a folder holds. It returns [io/fs.ErrNotExist] if it can
	// tell that there is none. A URL that ends in a slash never stands for a file
	// whose name lacks the slash: that is [ErrNotDir].
	Remove(ctx context.Context, req *Request) error
}

// Renamer is a handler that can move a file within one origin.
type Renamer interface {
	// Rename gives the file at req.URL the name to, which has the same origin. It
	// makes the folders that are missing, and replaces a file that is there, unless
	// [Request.NoReplace] is set. If it fails, both files must stay intact.
	Rename(ctx context.Context, req *Request, to *uri.URL) error
}

// FolderMaker is a handler that can make an empty folder.
type FolderMaker interface {
	// MakeFolder makes the folder at req.URL, and those above it that are missing.
	// A folder that is there already is no error.
	MakeFolder(ctx context.Context, req *Request) error
}

// Dater is a handler that can change a file's time. Its uploads keep [UploadRequest.ModTime].
type Dater interface {
	// SetModTime gives the file at req.URL that time, to the second.
	SetModTime(ctx context.Context, req *Request, modTime time.Time) error
}

// Flusher is a handler whose server may hold a stored file only in memory.
type Flusher interface {
	// Flush makes the file at req.URL survive a power cut, if the server has a way to ask for that.
	Flush(ctx context.Context, req *Request) error
}

// Permalinker is a handler whose server keeps old versions, as a repository keeps commits.
type Permalinker interface {
	// Permalink returns a URL of the same origin that will always name the version
	// which req.URL names now. A lock file records it.
	Permalink(ctx context.Context, req *Request) (*uri.URL, error)
}

// Describer is a handler that reports its [Traits]. Any other is taken to serve a tree of files, unencrypted.
type Describer interface {
	// Traits gives the same answer every time, and does no I/O.
	Traits() Traits
}

// Traits say what kind of store a handler serves. Some standard names imply traits, whichever
// handler serves them: http and https have HTTPSemantics, OneTimeLinks and IndexPages, and
// https, ftps, ftpes and sftp are Encrypted.
type Traits struct {
	// LiteralPaths says that all after the host and its slash is a key, as typed:
	// "%", "?", "#", "//" and ".." are its own characters.
	LiteralPaths bool

	// NoFolders says that a folder is only the start of some keys. The handler
	// reports a name that is no key as [io/fs.ErrNotExist], and the client lists it
	// to learn whether it is a folder.
	NoFolders bool

	// ManyConnections says that the store is built for many requests at once, so that the client opens
	// up to [Env.StoreConnections] to it.
	ManyConnections bool
	// UsualRequests, if not 0, is how many requests such a handler gets at once unless the caller sets the
	// number of connections. It suits one that has them share connections, and keeps to [Env.Connections] itself.
	UsualRequests int

	// ChecksUploads says that Upload asks the server what it has stored, wherever that can
	// be asked. Otherwise the client asks for the file's description afterwards.
	ChecksUploads bool

	// Encrypted says that nobody on the network can read or change what is carried.
	// The client then refuses a redirect to plain text, as it does from https.
	Encrypted bool

	// NoPassword says that the handler finds its own credentials. The client then
	// looks up no login for it, and refuses one that the caller gives.
	NoPassword bool

	// HTTPSemantics says that each request is an HTTP message: the handler sends
	// [Request.Header] and the cookies of [Request.Jar], and heeds [Request.AwaitChallenge].
	// The client then has the server evaluate conditions such as If-None-Match, takes a user
	// name with no password for a token, and measures a short upload before it sends it.
	HTTPSemantics bool

	// OneTimeLinks says that any request, even a Stat, may use up a URL that works only
	// once. The client then avoids describing a file before it reads it.
	OneTimeLinks bool

	// IndexPages says that a folder's URL ends in a slash and may be answered with a page
	// written for people, which can hide files and does not mark symlinks. The client then
	// needs more evidence before it takes a file for deleted.
	IndexPages bool

	// Local says that the files are on this machine, so that no call waits for a server. The client then
	// runs no stall timer, except while it reads something other than a regular file of known size.
	Local bool

	// Account tells apart the handlers of one scheme to which a URL means different files, as an endpoint does. It holds no secret,
	// and is the same in a later process. A call's own handler needs it to know, after a restart, the files that it has fetched or synced.
	Account string

	// MaxRemovals is the most files that a [BatchRemover] is given at once. 0 means 100.
	MaxRemovals int
}

// Pooler is a handler that keeps connections for reuse.
type Pooler interface {
	// CloseIdle closes those that are not in use, so that the process stays within its
	// limit on open files. It is called from within [Env.Dial] and [Env.Connect], so a
	// handler must not dial while it holds a lock that CloseIdle takes.
	CloseIdle()
}

// Factory makes the handler that one client uses for one scheme, or for one
// origin that it connects to in its own way. It does no
// I/O. Handlers are not shared, so a strict client never reuses the
// connections of a lax one.
type Factory func(env *Env) (Handler, error)

// Env is what a client provides to its handlers. Every field is set, and a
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

	// NoAmbientCredentials forbids those of the environment, the user's files and the machine.
	NoAmbientCredentials bool

	// NoAmbientSettings also forbids an endpoint or any other setting from there. It is set for a call's own handler.
	NoAmbientSettings bool

	// Jar holds the cookies of calls that bring no login. See [Request.Jar].
	Jar http.CookieJar

	// Logger takes the protocol dialogue at debug level, and at warning level
	// what a user should know. Give it the call's context, and no secret.
	Logger *slog.Logger

	// Connections is how many connections the client's downloads open to one
	// host, and so how many are worth keeping idle.
	Connections int
	// StoreConnections replaces Connections for a handler with [Traits.ManyConnections].
	StoreConnections int

	// ConnectTimeout bounds a connection's set-up.
	ConnectTimeout time.Duration

	// StallTimeout is how long the client waits for any progress before it
	// ends a call's context.
	StallTimeout time.Duration
}

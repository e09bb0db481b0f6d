package fetch

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/fetch/fetch/internal/dispatch/jars"
	"github.com/fetch/fetch/internal/format/cookiefile"
	"github.com/fetch/fetch/internal/format/netrc"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Config holds what a client's calls share. The zero value works.
type Config struct {
	// Registry has the schemes. The default is [NewRegistry].
	Registry *Registry

	// Policy limits what may be fetched. The zero value allows everything.
	Policy Policy

	// Logger takes notices at warning level, retries and redirects at info
	// level, and the redacted protocol dialogue at debug level, each with the
	// context of its call.
	Logger *slog.Logger

	// Charset encodes a URL's path and query, and decodes names that are not UTF-8.
	Charset uri.Charset

	// Connections is the budget for each host, shared by files and segments.
	// It shrinks while a server pushes back, and to fit the process's limit on
	// open files. The default is 8, or 160 for a store such as S3, of which one file
	// takes 8. On SFTP it limits both the files and the connections that they share, by
	// default to 80 and 8. Open and Upload wait for it only under [WithQueue].
	Connections int

	// Attempts is how many attempts in a row may fail without bringing a new
	// byte. The default is 5, and 1 turns retries off.
	Attempts int

	// RetryWait is the first pause between attempts, and each later one is
	// twice as long. They grow faster for a server that was working, to outlast
	// its restart. The default is half a second.
	RetryWait time.Duration

	// ConnectTimeout bounds setting up a connection, and StallTimeout any wait
	// for a sign of life. Both default to 30 seconds. Only a call's context
	// bounds its whole time.
	ConnectTimeout, StallTimeout time.Duration

	// RateLimit, if not 0, caps the bytes per second of all calls together.
	RateLimit int64

	// TLS holds the trusted roots and client certificates.
	TLS *tls.Config

	// LegacyTLS also allows what old servers need: RSA key exchange, which has no
	// forward secrecy, TLS 1.0 and 1.1, and a certificate that names its host only
	// in the CN. Certificates are still verified.
	LegacyTLS bool

	// Proxy is the URL of an http, https or socks5 proxy, or "direct" for none.
	// By default http_proxy, https_proxy, ftp_proxy and all_proxy decide.
	// no_proxy makes exceptions to either.
	Proxy string

	// Credentials, if not nil, is asked on each hop that has no password yet.
	// The URL has the user name, if one is known. See [ReadNetrc]. Over plain http,
	// its answer is sent only once that origin has asked for a login.
	Credentials func(u *uri.URL) (Credential, bool)

	// Origins sets servers up apart, by keys such as "https://api.example.org" or "s3://bucket".
	// The empty key stands for the origin of each call's own URL, where it gives a header and
	// a login as [WithHeader] and [WithCredential] do, unless that origin has its own.
	Origins map[string]OriginConfig

	// Jar holds cookies. The default is a new one, in memory and of bounded size. See [ReadCookies].
	// A call with a login, or a header that could be one, sends these cookies too,
	// but what it wins is kept apart, for calls with the same login. See also [WithJar].
	Jar http.CookieJar

	// CacheDir, if not empty, is a folder in which files are kept by their content: those that have a
	// checksum, and those that [WithKeepInCache] marks. A file that was fetched with a login is given
	// only to that login or, by its checksum, to a call that is Offline and brings no login.
	// [Client.Sync] keeps its notes there too, and uploads the records by which they resume.
	CacheDir string

	// Offline opens no connection. What is neither in the cache nor in place is [ErrBlocked].
	Offline bool

	// Dial and Resolver replace those of package net. The policy still applies.
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
	Resolver *net.Resolver
}

// Credential is a login.
type Credential = schemes.Credential

// Policy limits what a client may fetch. It applies to every redirect too.
type Policy struct {
	// Schemes, if not nil, lists the only schemes allowed.
	Schemes []string

	// PublicOnly refuses loopback, private, link-local and reserved addresses.
	// Each is checked after DNS, on every connection. A proxy would hide the
	// address, so none is used.
	PublicOnly bool

	// MaxSize, if not 0, caps the bytes of each resource.
	MaxSize int64

	// AllowDowngrade follows a server from TLS to plain text, which otherwise
	// takes a checksum.
	AllowDowngrade bool

	// NoAmbientCredentials keeps object stores from using the credentials of the
	// environment, the user's files and the machine. Those of a scheme's Config still count.
	// It also keeps sftp from using the SSH config, the default keys and the agent.
	NoAmbientCredentials bool

	// CookiesPerCall forgets the cookies that a call wins when it ends, unless [WithJar]
	// keeps them. Those of [Config.Jar] are still sent.
	CookiesPerCall bool
}

// Untrusted returns the policy for URLs from strangers: http and https only,
// public addresses only, at most 1 GiB, no ambient credentials, and cookies for one call.
func Untrusted() Policy {
	return Policy{Schemes: []string{"http", "https"}, PublicOnly: true, MaxSize: 1 << 30, NoAmbientCredentials: true, CookiesPerCall: true}
}

// ReadNetrc reads a .netrc file, for [Config.Credentials]. An entry is for every scheme and
// port of its machine, unless it names one. The default entry is sent only once a server has
// refused, or to log in the user that a URL names. An unknown word affects only its own entry.
func ReadNetrc(r io.Reader) (func(u *uri.URL) (Credential, bool), error) {
	file, err := netrc.Parse(r)
	if err != nil {
		return nil, err
	}
	return file.Lookup, nil
}

// ReadCookies reads a cookie file in the Netscape format, for [Config.Jar].
func ReadCookies(r io.Reader) (http.CookieJar, error) {
	return jars.Loaded(func(jar http.CookieJar) error { return cookiefile.Load(r, jar) })
}

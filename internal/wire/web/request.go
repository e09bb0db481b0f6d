package web

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"net/http"
	"net/url"

	"github.com/fetch/fetch/internal/base/cookies"
	"github.com/fetch/fetch/internal/wire/auth"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Message says what to send on behalf of a [schemes.Request]. Only Method is required.
type Message struct {
	Method string

	// URL is the http or https URL to ask, by default the request's. The caller's
	// header goes there too. Its query is not taken for a secret.
	URL *uri.URL

	// Header replaces fields of the caller's.
	Header http.Header
	// Body is sent with each attempt.
	Body []byte

	// Amend changes each attempt, before it is signed. It may set a body that can be read only once.
	Amend func(r *http.Request)

	// Sign adds a login to the header or the query of one attempt, or ends the exchange
	// unsent. It gets a fresh request each time, which lacks only the jar's cookies. The
	// header's values may be the caller's: replace them, and never write into them. The
	// default sends the request's credential by Basic or Digest.
	Sign func(r *http.Request) error

	// ReadError says what a status other than success means, given the start of
	// the body and the error that the status alone would give. Nil keeps that
	// error. A [schemes.TransientError] asks for another attempt. The secrets of
	// the request are masked in the result.
	ReadError func(resp *http.Response, body []byte, standard error) error

	// Accepted, if not nil, is given the attempt that the server has answered with a success.
	Accepted func(r *http.Request)

	// Repeat allows further attempts, for as long as the request's budget does. Without it,
	// a message is repeated only after 423 or 425, which say that the server did nothing.
	Repeat bool

	// onWithheldLogin, if not nil, is called before an attempt that goes without its credential.
	onWithheldLogin func()
}

// The values of the default fields, which all requests share.
var anyType, asStored = []string{"*/*"}, []string{"identity"}

// buildRequest makes r the request for one attempt. It builds that from the URL's parts, so that they are sent as
// written.
func (x *exchange) buildRequest(r *http.Request) error {
	m, req := x.message, x.req
	header := make(http.Header, len(req.Header)+4)
	header["User-Agent"], header["Accept"], header["Accept-Encoding"] = x.client.userAgent, anyType, asStored
	maps.Copy(header, req.Header)
	maps.Copy(header, m.Header)
	bare := http.Request{Method: m.Method, URL: x.route.target.StdURL(), Header: header, Host: req.Header.Get("Host")}
	bare.ProtoMajor, bare.ProtoMinor = 1, 1 // or net/http would not heed Expect
	*r = *bare.WithContext(x.ctx)
	if m.Amend != nil {
		m.Amend(r)
	}
	x.hasBody = r.Body != nil
	if len(m.Body) > 0 {
		setBody(r, m.Body, req.Alive)
	}
	if m.Sign != nil {
		if err := m.Sign(r); err != nil {
			return err
		}
	}
	if m.onWithheldLogin != nil && x.withholdsLogin() {
		m.onWithheldLogin()
	}
	if x.server != nil {
		setLogin(header, "Authorization", x.server, r.Method, r.URL.RequestURI())
	}
	if x.proxy != nil {
		setLogin(header, "Proxy-Authorization", x.proxy, r.Method, r.URL.String())
	}
	cookies.Send(x.jar, cookieURL(r), header)
	return nil
}

// setBody gives r a body that net/http can send again by itself.
func setBody(r *http.Request, body []byte, alive func()) {
	open := func() io.ReadCloser { return io.NopCloser(NewProgressReader(bytes.NewReader(body), alive)) }
	r.Body, r.ContentLength = open(), int64(len(body))
	r.GetBody = func() (io.ReadCloser, error) { return open(), nil }
}

// NewProgressReader returns a reader that calls alive whenever r gives bytes.
func NewProgressReader(r io.Reader, alive func()) io.Reader { return progressReader{r, alive} }

type progressReader struct {
	reader io.Reader
	alive  func()
}

func (r progressReader) Read(p []byte) (int, error) {
	n, err := r.reader.Read(p)
	if n > 0 {
		r.alive()
	}
	return n, err
}

// chooseRoute sets the route, and prepares the logins for the proxy and the server.
func (x *exchange) chooseRoute() {
	c, target := x.client, cmp.Or(x.message.URL, x.req.URL)
	x.route = c.routeTo(target)
	if x.route.forwarder != nil {
		x.proxy = c.logins.ProxyLogin(x.route.forwarder)
	}
	if x.req.Credential != (schemes.Credential{}) { // otherwise it is needed only to explain a 401
		x.serverLogin()
	}
}

// serverLogin returns x.server, and makes it the first time. It is nil if the message or the caller logs in by other means.
func (x *exchange) serverLogin() *auth.Login {
	_, callerLogsIn := x.req.Header["Authorization"]
	if x.server == nil && x.message.Sign == nil && !callerLogsIn {
		x.server = x.client.logins.Login(x.route.target.Address(), x.req.Credential)
		if x.req.AwaitChallenge {
			x.server.AwaitChallenge()
		}
	}
	return x.server
}

// WithholdsLogin reports whether req would go without its credential, since its server has not asked for one.
func (c *Client) WithholdsLogin(req *schemes.Request) bool {
	x := &exchange{client: c, req: req}
	x.chooseRoute()
	return x.withholdsLogin()
}

// withholdsLogin reports whether the attempt goes without its credential, since the server has not asked for one.
func (x *exchange) withholdsLogin() bool { return x.server != nil && x.server.IsWithheld() }

func setLogin(header http.Header, name string, login *auth.Login, method, target string) {
	if field := login.Field(method, target); field != "" {
		header.Set(name, field)
	}
}

// cookieURL returns the URL by which cookies are chosen: the request's, with the host from its Host field.
func cookieURL(r *http.Request) *url.URL {
	if r.Host == "" {
		return r.URL
	}
	named := *r.URL
	named.Host = r.Host
	return &named
}

// Package store holds what the handlers of object stores share: the names of objects,
// exchanges over package web, error messages for refusals, and uploads in parts.
//
// It assumes literal URLs, and that a store replaces an object in one step.
package store

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/format/bucketlist"
	"github.com/fetch/fetch/internal/wire/web"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Traits returns those of a store at endpoint, which is empty for the vendor's own.
func Traits(endpoint string) schemes.Traits {
	isPlain := strings.HasPrefix(strings.ToLower(endpoint), "http://")
	return schemes.Traits{LiteralPaths: true, NoFolders: true, ManyConnections: true, NoPassword: true, Encrypted: !isPlain, Account: "store " + endpoint}
}

// Variable returns an environment variable that holds a setting, or "" if the handler may use none.
func Variable(env *schemes.Env, name string) string {
	if env.NoAmbientSettings {
		return ""
	}
	return os.Getenv(name)
}

// ErrNeedsFile refuses a setting that names one of the user's files, for a handler that may read none.
func ErrNeedsFile(setting string) error {
	return fault.Invalid("%s is of the user's files, which a call's own handler does not read; give it the credentials themselves", setting)
}

// ParseEndpoint reads a store's address. setting names it in the error.
func ParseEndpoint(setting, text string) (*uri.URL, error) {
	u, err := uri.Parse(text)
	isWeb := err == nil && (u.Scheme() == "http" || u.Scheme() == "https")
	if isEndpoint := isWeb && !u.HasQuery() && !u.HasFragment() && u.User() == ""; !isEndpoint {
		return nil, fault.Invalid("%s must be an http or https URL with no login or query, as in https://example.org:9000", setting)
	}
	return u, nil
}

// Compose builds the message for one attempt.
type Compose func() (web.Message, error)

// ErrResend marks a refusal after which the message should be composed and sent
// again, since it would now differ, as in its region.
var ErrResend = errors.New("the store has said how to ask")

// maxResends is one for a region, one for the machine's identity, and one for a renewed token.
const maxResends = 3

// sendWithResends composes and sends a message, and repeats that after each [ErrResend].
func sendWithResends[T any](compose Compose, send func(web.Message) (T, error)) (result T, err error) {
	for range maxResends + 1 {
		var m web.Message
		m, err = compose()
		if err == nil {
			result, err = send(m)
		}
		if !errors.Is(err, ErrResend) {
			break
		}
	}
	return result, err
}

// Client holds one handler's connections. It is safe for concurrent use.
type Client struct {
	env *schemes.Env
	web *web.Client
}

// New returns a client that reaches the network through env. It does no I/O.
func New(env *schemes.Env) *Client {
	wide := *env
	wide.Connections = max(env.Connections, env.StoreConnections)
	return &Client{env: env, web: web.NewDialingAhead(&wide, "fetch")}
}

// CloseIdle closes the connections that are not in use.
func (c *Client) CloseIdle() { c.web.CloseIdle() }

// Close closes each connection as soon as it is idle. Calls under way go on.
func (c *Client) Close() error {
	c.web.Close()
	return nil
}

// Get opens the bytes that req asks for. The result's Version is the ETag without its quotes.
func (c *Client) Get(ctx context.Context, req *schemes.Request, compose Compose) (*schemes.Response, error) {
	resp, err := sendWithResends(compose, func(m web.Message) (*schemes.Response, error) { return c.web.Get(ctx, req, m) })
	if err != nil {
		return nil, err
	}
	resp.Info.Version = versionOf(resp.Info.Header)
	resp.Info.Ranges = resp.Info.Ranges || !isRanged(req)
	resp.Steady = resp.Info.Version != ""
	return resp, nil
}

// Head describes an object as Get would. A reply to HEAD has no body to explain a refusal,
// so Head then returns [errors.ErrUnsupported], and the client opens the object instead.
func (c *Client) Head(ctx context.Context, req *schemes.Request, compose Compose) (schemes.Info, error) {
	resp, err := c.do(ctx, req, compose)
	status, refused := errors.AsType[*schemes.StatusError](err)
	needsReason := refused && status.Code != http.StatusNotFound && !fault.IsTransient(err)
	switch {
	case needsReason:
		return schemes.Info{}, errors.ErrUnsupported
	case err != nil:
		return schemes.Info{}, err
	}
	resp.Body.Close()
	info := web.Describe(resp)
	info.Version, info.Ranges = versionOf(resp.Header), true
	return info, nil
}

// versionOf returns a strong ETag without its quotes. The client takes an unquoted version for one
// that the store guarantees, and a quoted one for a web server's, which may be just a size and a time.
func versionOf(header http.Header) string {
	tag := header.Get("Etag")
	if strings.HasPrefix(tag, "W/") {
		return ""
	}
	return strings.Trim(tag, `"`)
}

// Reply is a success, read whole.
type Reply struct {
	Code   int
	Header http.Header
	Body   []byte
}

// Call sends a message about anything but an object's bytes, and reads the reply. It turns
// a redirect into an error, since the client would take it for a redirect of the object.
func (c *Client) Call(ctx context.Context, req *schemes.Request, compose Compose) (Reply, error) {
	resp, err := c.do(ctx, req, compose)
	if redirect, ok := errors.AsType[*schemes.RedirectError](err); ok {
		err = &schemes.StatusError{Message: "the store redirects to " + redirect.Location.Origin() + "; name that as its endpoint"}
	}
	if err != nil {
		return Reply{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(web.NewProgressReader(resp.Body, req.Alive), maxReply+1))
	if len(body) > maxReply {
		err = fault.New(schemes.ErrTooLarge, "the store's reply is over the limit of %d MiB", maxReply>>20)
	}
	return Reply{Code: resp.StatusCode, Header: resp.Header, Body: body}, err
}

// List asks for the page of a listing that req wants, and converts what read makes of the reply.
func (c *Client) List(ctx context.Context, req *schemes.Request, compose Compose, read func([]byte) (bucketlist.Page, error)) (*schemes.Listing, error) {
	page, err := c.readPage(ctx, req, compose, read)
	if err != nil {
		return nil, err
	}
	return Listing(req, page), nil
}

func (c *Client) readPage(ctx context.Context, req *schemes.Request, compose Compose, read func([]byte) (bucketlist.Page, error)) (bucketlist.Page, error) {
	reply, err := c.Call(ctx, req, compose)
	if err != nil {
		return bucketlist.Page{}, err
	}
	return read(reply.Body)
}

// maxReply holds a page of 5,000 keys, each of the greatest length and with the most metadata.
const maxReply = 64 << 20

func (c *Client) do(ctx context.Context, req *schemes.Request, compose Compose) (*http.Response, error) {
	return sendWithResends(compose, func(m web.Message) (*http.Response, error) { return c.web.Do(ctx, req, m) })
}

// Reason is the error code and message in a store's response. Either may be empty.
type Reason struct{ Code, Message string }

// ReadXMLReason reads the code and message alone, since the rest may quote the signed request.
func ReadXMLReason(body []byte) (reason Reason) {
	_ = xml.Unmarshal(body, &reason) // the status stands without it
	return reason
}

// Meaning is what a store's code says beyond the status.
type Meaning struct {
	// Kind, if not nil, overrides the kind that the status implies.
	Kind error
	// Transient asks for another attempt.
	Transient bool
	Advice    string
}

// ErrUnavailable is the kind of a refusal that no retry or login would fix, such as for an archived object.
var ErrUnavailable = errors.New("unavailable")

// Refusal is what is known of a status other than success.
type Refusal struct {
	// Standard is the error that the status alone would give.
	Standard error
	Reason   Reason
	Meaning  Meaning
	Login    Login
	// Pinned says that the request was for one version only.
	Pinned bool
}

// Err returns the error for the refusal, with the store's reason and any advice in its message.
func (r Refusal) Err() error {
	standard, ok := errors.AsType[*schemes.StatusError](r.Standard)
	if !ok {
		return r.Standard
	}
	status := *standard
	status.Message += r.Reason.Suffix()
	switch {
	case r.Pinned && status.Code == http.StatusPreconditionFailed:
		return fault.New(schemes.ErrChanged, "the object was replaced while it was being read")
	case r.Meaning.Kind != nil:
		status.Kind = r.Meaning.Kind
	}
	if r.Meaning.Advice != "" {
		status.Message += "; " + r.Meaning.Advice
	}
	transient, isTransient := errors.AsType[*schemes.TransientError](r.Standard)
	switch {
	case errors.Is(status.Kind, fs.ErrPermission):
		status.Message += "; " + r.Login.describe()
		return r.Login.mark(&status)
	case isTransient && r.Meaning.Kind == nil:
		return &schemes.TransientError{Err: &status, RetryAfter: transient.RetryAfter, Busy: transient.Busy}
	case r.Meaning.Transient:
		return &schemes.TransientError{Err: &status}
	}
	return &status
}

// Suffix returns the code and the message, each after a colon, to end an error's text.
func (r Reason) Suffix() (text string) {
	message, _, _ := strings.Cut(r.Message, "\n") // Azure adds an id and the time
	for _, part := range []string{r.Code, strings.TrimRight(message, ". \r")} {
		if part != "" {
			text += fmt.Sprintf(": %.400s", part)
		}
	}
	return text
}

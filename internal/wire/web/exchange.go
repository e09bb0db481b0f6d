package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/fetch/fetch/internal/base/cookies"
	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/link"
	"github.com/fetch/fetch/internal/wire/auth"
	"github.com/fetch/fetch/schemes"
)

// exchange is the state of one message over all its attempts. One goroutine makes them all.
type exchange struct {
	ctx     context.Context
	client  *Client
	req     *schemes.Request
	message Message
	jar     http.CookieJar

	route route
	// server and proxy are the logins to send. Either may be nil.
	server, proxy *auth.Login
	// hasBody says that the attempt has a body that can be read only once.
	hasBody bool
	// wait is the pause before the next attempt.
	wait time.Duration

	// These are here so that they need no allocations of their own.
	retrier   retryablehttp.Client
	sender    http.Client
	first     http.Request
	retryable retryablehttp.Request
}

// Do sends a message, and returns a response only if its status is a success.
// The caller closes its body.
func (c *Client) Do(ctx context.Context, req *schemes.Request, m Message) (*http.Response, error) {
	x := &exchange{ctx: ctx, client: c, req: req, message: m, jar: cmp.Or(req.Jar, c.env.Jar)}
	x.chooseRoute()
	if err := x.buildRequest(&x.first); err != nil {
		return nil, err
	}
	x.setUpRetrier()
	x.retryable.Request = &x.first
	return x.retrier.Do(&x.retryable)
}

// Ask is [Client.Do] for a message whose answer is in its status and header. It discards the response's body.
func (c *Client) Ask(ctx context.Context, req *schemes.Request, m Message) (*http.Response, error) {
	resp, err := c.Do(ctx, req, m)
	if err == nil {
		Discard(resp)
	}
	return resp, err
}

// setUpRetrier sets up the go-retryablehttp client that runs the exchange's attempts
// and waits between them. Each field replaces a default that would be wrong here.
func (x *exchange) setUpRetrier() {
	x.sender.Transport = x
	x.retrier = retryablehttp.Client{
		// The library closes every idle connection when a request gives up, unless
		// the transport has no CloseIdleConnections. x has none.
		HTTPClient: &x.sender,
		// A transfer has one retry budget, which failures of the body spend too. So
		// that budget ends the attempts and sets the waits, not a count kept here.
		RetryMax:   math.MaxInt,
		CheckRetry: x.checkRetry,
		Backoff:    func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return x.wait },
		// A request that was sent holds its signature and the jar's cookies, so
		// each attempt builds a new one.
		PrepareRetry: func(r *http.Request) error { return x.buildRequest(r) },
		// The default error would show the URL's query, which may be a secret.
		ErrorHandler: func(_ *http.Response, err error, _ int) (*http.Response, error) { return nil, err },
	}
}

// hiddenLocation is the key under which Location is kept. It is not canonical, so [http.Header.Get] does not find
// it.
const hiddenLocation = "location"

// RoundTrip sends one attempt, and stores its cookies. It hides Location from [http.Client], which would parse
// that before asking whether to follow, and fails on some that real servers send.
func (x *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := x.client.send(r, x.req, x.route)
	if err != nil {
		return nil, err
	}
	cookies.Keep(x.jar, cookieURL(r), resp.Header)
	if resp.StatusCode/100 == 3 {
		resp.Header = maps.Clone(resp.Header) // a wrapper may keep it
		resp.Header[hiddenLocation] = resp.Header["Location"]
		delete(resp.Header, "Location")
	}
	return resp, nil
}

// checkRetry is the [retryablehttp.CheckRetry]. It converts a failed attempt into an error, and asks the
// transfer's budget whether to try again, and after how long.
func (x *exchange) checkRetry(ctx context.Context, resp *http.Response, err error) (again bool, failure error) {
	if err != nil {
		failure = transportError(err)
	} else {
		failure = x.classify(resp)
	}
	x.wait = 0
	switch {
	case failure == nil, ctx.Err() != nil:
	case errors.Is(failure, fault.ErrAskAgain):
		again = !x.hasBody // only the fetch client can rewind a body
	case x.message.Repeat, fault.IsLocked(failure) && !x.hasBody:
		x.wait, again = x.req.Retry(failure)
	}
	// A remembered nonce may be stale, so with it a wrong password would be tried twice.
	mayRemember := x.hasBody || !errors.Is(failure, schemes.ErrLogin)
	if !again && mayRemember {
		x.rememberLogins()
	}
	return again, failure
}

// classify returns the error that a response stands for, or nil for a success. With an error, it closes the body.
func (x *exchange) classify(resp *http.Response) error {
	target, readError := x.route.target, x.message.ReadError
	x.client.trace(resp, x.req, target)
	describesFile := resp.StatusCode == http.StatusNotModified || resp.StatusCode == http.StatusOK && x.message.Method == http.MethodHead
	if describesFile && resp.ProtoMajor > 1 {
		link.NoteShared(x.ctx)
	}
	if resp.StatusCode/100 == 2 {
		x.report(resp, nil)
		if x.message.Accepted != nil {
			x.message.Accepted(resp.Request)
		}
		return nil
	}
	standard := x.handleChallenge(resp)
	if standard == nil {
		standard = statusError(resp, target)
	}
	explains := readError != nil && !errors.Is(standard, fault.ErrAskAgain)
	isRefusal := resp.StatusCode >= http.StatusBadRequest
	var body []byte
	switch {
	case explains, isRefusal && x.req.Replied != nil:
		body = readErrorBody(resp, errorBodyTime)
	case isRefusal:
		body = readErrorBody(resp, drainTime)
	default:
		Discard(resp)
	}
	x.report(resp, body)
	var own error
	if explains {
		own = readError(resp, body, standard)
	}
	if own != nil {
		return secretsOf(resp.Request, x.req, target).Hide(own)
	}
	if isRefusal {
		quoteReason(standard, resp, body, secretsOf(resp.Request, x.req, target))
	}
	if x.withholdsLogin() && fault.HasStatus(standard, http.StatusForbidden, http.StatusNotFound) {
		return fmt.Errorf("%w (%w)", standard, fault.ErrLoginWithheld)
	}
	return standard
}

// report passes a response and the start of its body to the request's Replied, with secrets masked.
func (x *exchange) report(resp *http.Response, body []byte) {
	if x.req.Replied == nil {
		return
	}
	header := maps.Clone(resp.Header)
	if location := header[hiddenLocation]; location != nil { //nolint:staticcheck // not canonical on purpose
		header["Location"] = location
	}
	delete(header, hiddenLocation)
	reply := schemes.Reply{Code: resp.StatusCode, URL: x.message.URL, Header: header}
	// The fetch client cannot mask what signing added.
	reply.Body = []byte(secretsOf(resp.Request, x.req, x.route.target).Mask(string(body)))
	x.req.Replied(reply)
}

// handleChallenge passes a 401 or 407 to the login that it is for, and returns its error. That is marked with
// [fault.ErrAskAgain] if the login can now answer. For any other response it returns nil.
func (x *exchange) handleChallenge(resp *http.Response) error {
	var login *auth.Login
	var challenges []string
	switch resp.StatusCode {
	case http.StatusUnauthorized:
		login, challenges = x.serverLogin(), resp.Header["Www-Authenticate"]
	case http.StatusProxyAuthRequired:
		login, challenges = x.proxy, resp.Header["Proxy-Authenticate"]
	}
	if login == nil {
		return nil
	}
	refusal := Refusal(resp.StatusCode)
	if login.Refused(refusal, challenges) {
		return fault.Mark(fault.ErrAskAgain, refusal)
	}
	return refusal
}

// rememberLogins keeps the servers' challenges, so that later requests can log in at once.
func (x *exchange) rememberLogins() {
	for _, login := range []*auth.Login{x.server, x.proxy} {
		if login != nil {
			login.Remember()
		}
	}
}

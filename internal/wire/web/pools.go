package web

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/fetch/fetch/internal/wire/dial"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	maxHeader = 1 << 20
	// An HTTP/2 connection buffers at most this much that has not been read.
	// It is enough for a gigabit at 60 ms.
	receiveWindow = 8 << 20
)

// pools hold a client's connections.
type pools struct {
	// shared speaks HTTP/2 where it can. It is rationed, or each request that
	// found the connections full would dial another.
	shared *http.Client
	// paced is the like for bodies that may lie unread. Those would use up the
	// window that a connection's streams share, so here each has only its own.
	paced *http.Client
	// exclusive speaks HTTP/1.1, so each transfer has a connection of its own.
	exclusive *http.Client
}

func newPools(env *schemes.Env) pools {
	return pools{
		shared:    clientOn(multiplexing(env, receiveWindow)),
		paced:     clientOn(multiplexing(env, 0)),
		exclusive: clientOn(newTransport(env)),
	}
}

func clientOn(t *http.Transport) *http.Client { return &http.Client{Transport: roundTripper{t}} }

func newTransport(env *schemes.Env) *http.Transport {
	t := &http.Transport{
		DialContext: watchingEnds(env.Dial),
		Proxy: func(r *http.Request) (*url.URL, error) {
			u, _ := r.Context().Value(urlKey{}).(*uri.URL)
			return env.Proxy(u), nil
		},
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
			return dial.TunnelRefusal(resp.StatusCode)
		},
		TLSClientConfig:        env.TLS.Clone(),
		TLSHandshakeTimeout:    env.ConnectTimeout,
		DisableCompression:     true,
		MaxIdleConns:           max(256, env.Connections),
		MaxIdleConnsPerHost:    env.Connections,
		IdleConnTimeout:        30 * time.Second,
		ExpectContinueTimeout:  300 * time.Millisecond, // nginx never answers over HTTP/2
		MaxResponseHeaderBytes: maxHeader,
		ReadBufferSize:         32 << 10,
		Protocols:              new(http.Protocols),
	}
	t.TLSClientConfig.NextProtos = nil
	t.Protocols.SetHTTP1(true)
	return t
}

// multiplexing returns a transport for HTTP/2. A window of 0 is as good as unlimited.
func multiplexing(env *schemes.Env, window int) *http.Transport {
	t := newTransport(env)
	t.Protocols.SetHTTP2(true)
	t.MaxConnsPerHost = env.Connections
	t.HTTP2 = &http.HTTP2Config{
		MaxReceiveBufferPerConnection: window,
		// Without pings, every retry would go to the same dead connection.
		SendPingTimeout: env.StallTimeout / 2,
		PingTimeout:     env.StallTimeout / 2,
	}
	return t
}

func (p pools) pick(req *schemes.Request, target *uri.URL) *http.Client {
	switch {
	case req.Exclusive, target.Scheme() == "http":
		return p.exclusive
	case req.Paced:
		return p.paced
	}
	return p.shared
}

func (p pools) close() {
	for _, client := range []*http.Client{p.shared, p.paced, p.exclusive} {
		client.Transport.(roundTripper).transport.CloseIdleConnections()
	}
}

// urlKey carries the parsed URL to the choice of proxy.
type urlKey struct{}

// hiddenLocation is no canonical name, so [http.Header.Get] does not find it.
const hiddenLocation = "location"

// roundTripper hides Location from [http.Client], which would parse it, and
// fail on real ones, before it asked whether to follow. It also hides
// CloseIdleConnections, which retryablehttp calls after any request gives up.
type roundTripper struct{ transport *http.Transport }

func (rt roundTripper) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := provingEnd(rt.transport, r)
	if err == nil && resp.StatusCode/100 == 3 {
		resp.Header[hiddenLocation] = resp.Header["Location"]
		delete(resp.Header, "Location")
	}
	return resp, err
}

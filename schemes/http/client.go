package http

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/fetch/fetch/internal/dial"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

const (
	maxHeader = 1 << 20
	// An HTTP/2 connection buffers at most this much that has not been read.
	// It is enough for a gigabit at 60 ms.
	receiveWindow = 8 << 20
)

// clients are a handler's two pools of connections.
type clients struct {
	// shared speaks HTTP/2 where it can. It is rationed, or each request that
	// found the connections full would dial another.
	shared *http.Client
	// exclusive speaks HTTP/1.1, so each transfer has a connection of its own.
	exclusive *http.Client
}

func newClients(env *schemes.Env) clients {
	return clients{shared: newClient(env, true), exclusive: newClient(env, false)}
}

func newClient(env *schemes.Env, shared bool) *http.Client {
	t := &http.Transport{
		DialContext: env.Dial,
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
	if shared {
		t.Protocols.SetHTTP2(true)
		t.MaxConnsPerHost = env.Connections
		t.HTTP2 = &http.HTTP2Config{
			MaxReceiveBufferPerConnection: receiveWindow,
			// Without pings, every retry would go to the same dead connection.
			SendPingTimeout: env.StallTimeout / 2,
			PingTimeout:     env.StallTimeout / 2,
		}
	}
	return &http.Client{Transport: roundTripper{t}, Jar: env.Jar}
}

func (c clients) pick(req *schemes.Request) *http.Client {
	if req.Exclusive || req.URL.Scheme() == "http" {
		return c.exclusive
	}
	return c.shared
}

func (c clients) close() {
	for _, client := range []*http.Client{c.shared, c.exclusive} {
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
	resp, err := rt.transport.RoundTrip(r)
	if err == nil && resp.StatusCode/100 == 3 {
		resp.Header[hiddenLocation] = resp.Header["Location"]
		delete(resp.Header, "Location")
	}
	return resp, err
}

package web

import (
	"net/http"
	"net/url"
	"time"

	"github.com/fetch/fetch/schemes"
)

const (
	maxHeader = 1 << 20
	// An HTTP/2 connection buffers at most this much that has not been read.
	// It is enough for a gigabit at 60 ms.
	receiveWindow = 8 << 20
)

// pools hold a client's connections.
type pools struct {
	// shared speaks HTTP/2 where it can. Its connections to a host are limited, or each request that found them full
	// would dial another.
	shared *http.Transport
	// paced is like shared, for bodies that may stay unread for a while. Those would use up the window that a
	// connection's streams share, so here only each stream's own window applies.
	paced *http.Transport
	// fallback replaces shared for a server whose HTTP/2 has been given up. Its limit on connections holds back the
	// many transfers that were started while the server seemed to multiplex.
	fallback *http.Transport
	// exclusive speaks HTTP/1.1, so each transfer has a connection of its own.
	exclusive *http.Transport
}

func newPools(env *schemes.Env, closer *closer) pools {
	p := pools{
		shared:    multiplexing(env, closer, receiveWindow),
		paced:     multiplexing(env, closer, 0),
		fallback:  newTransport(connector{env: env}),
		exclusive: newTransport(connector{env: env}),
	}
	p.fallback.MaxConnsPerHost = env.Connections
	return p
}

func newTransport(c connector) *http.Transport {
	t := &http.Transport{
		DialContext:            c.plain,
		DialTLSContext:         c.secured,
		Proxy:                  forwardingProxy,
		DisableCompression:     true,
		MaxIdleConns:           max(256, c.env.Connections),
		MaxIdleConnsPerHost:    c.env.Connections,
		IdleConnTimeout:        30 * time.Second,
		ExpectContinueTimeout:  300 * time.Millisecond, // nginx never answers over HTTP/2
		MaxResponseHeaderBytes: maxHeader,
		ReadBufferSize:         32 << 10,
		Protocols:              new(http.Protocols),
	}
	t.Protocols.SetHTTP1(true)
	return t
}

// forwardingProxy returns the request's proxy without its login, which net/http would send by Basic.
func forwardingProxy(r *http.Request) (*url.URL, error) {
	proxy := routeOf(r.Context()).forwarder
	if proxy == nil {
		return nil, nil
	}
	return &url.URL{Scheme: proxy.Scheme, Host: proxy.Host}, nil
}

// multiplexing returns a transport for HTTP/2. A window of 0 is as good as unlimited.
func multiplexing(env *schemes.Env, closer *closer, window int) *http.Transport {
	t := newTransport(connector{env: env, closer: closer, protocols: []string{"h2", "http/1.1"}})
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

// pick returns the pool for a request over TLS.
func (p pools) pick(req *schemes.Request, http2Works bool) *http.Transport {
	switch {
	case req.Exclusive, req.Paced && !http2Works:
		return p.exclusive
	case req.Paced:
		return p.paced
	case !http2Works:
		return p.fallback
	}
	return p.shared
}

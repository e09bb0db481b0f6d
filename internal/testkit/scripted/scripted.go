// Package scripted is a handler that answers from a script, so that the layers
// above the handlers can be tested with no server, and in no real time under
// package testing/synctest.
package scripted

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/fetch/fetch/internal/dispatch"
	"github.com/fetch/fetch/internal/dispatch/hostlimit"
	"github.com/fetch/fetch/internal/dispatch/retry"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// The settings of a [Dispatcher].
const (
	Attempts    = 5
	Connections = 4
	Stall       = 30 * time.Second
)

// Reply answers one request.
type Reply = schemes.HandlerFunc

// Handler gives each request to the next reply, and the rest to the last. It is
// safe for concurrent use.
type Handler struct {
	script []Reply

	// mu guards requests.
	mu       sync.Mutex
	requests []schemes.Request
}

// New returns a handler with that script.
func New(script ...Reply) *Handler { return &Handler{script: script} }

// Open implements [schemes.Handler].
func (h *Handler) Open(ctx context.Context, req *schemes.Request) (*schemes.Response, error) {
	h.mu.Lock()
	reply := h.script[min(len(h.requests), len(h.script)-1)]
	h.requests = append(h.requests, *req)
	h.mu.Unlock()
	return reply(ctx, req)
}

// Requests returns the requests so far.
func (h *Handler) Requests() []schemes.Request {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.requests)
}

// Dispatcher returns one that takes http, https and ftp URLs to the handler.
func Dispatcher(h schemes.Handler) *dispatch.Dispatcher {
	return &dispatch.Dispatcher{
		Handlers: map[string]schemes.Handler{"http": h, "https": h, "ftp": h},
		Hosts:    hostlimit.New(func(string) int { return Connections }, math.MaxInt),
		Retry:    retry.Policy{Attempts: Attempts, Wait: time.Second},
		Stall:    Stall,
		Logger:   slog.New(slog.DiscardHandler),
	}
}

// URL parses a URL that is known to be valid.
func URL(text string) *uri.URL {
	u, err := uri.Parse(text)
	if err != nil {
		panic(err)
	}
	return u
}

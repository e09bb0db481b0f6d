package dispatch

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fetch/fetch/schemes"
)

// This file bounds the connections that tenants keep, and lets their client close them.

const (
	// maxTenants is how many tenants keep idle connections.
	maxTenants = 256
	// maxNewTenants is how many of those may have made only fewExchanges, as one small call does. A program that makes
	// a tenant for each call never uses their connections again, and servers limit the connections of a user.
	maxNewTenants, fewExchanges = 4, 4
)

// tenantHandler is a handler that a tenant has made for one client.
type tenantHandler struct {
	handler   schemes.Handler
	tenant    *Tenant
	list      *tenantList
	exchanges atomic.Int64
	closing   sync.Once
}

func (h *tenantHandler) isNew() bool { return h.exchanges.Load() <= fewExchanges }

func (h *tenantHandler) close() (err error) {
	if closer, ok := h.handler.(io.Closer); ok {
		h.closing.Do(func() { err = closer.Close() })
	}
	return err
}

// tenantList has the tenants' handlers that may hold idle connections. It is safe for concurrent use, and the zero value is empty.
type tenantList struct {
	closed atomic.Bool

	// mu guards the rest. It is not held while a connection is closed.
	mu sync.Mutex
	// handlers has those that are a [schemes.Pooler]. Its last is the one used last.
	handlers []*tenantHandler
	// closers has those that are only an [io.Closer]. They stay until the client is closed, since closing one could end a call under way.
	closers []*tenantHandler
}

// noteUse records that h has ended an exchange, and so may have a further idle connection.
func (l *tenantList) noteUse(h *tenantHandler) {
	isFirst := h.exchanges.Add(1) == 1
	switch h.handler.(type) {
	case schemes.Pooler:
		if evicted := l.moveToEnd(h); evicted != nil {
			evicted.handler.(schemes.Pooler).CloseIdle()
		}
	case io.Closer:
		if isFirst {
			l.addCloser(h)
		}
	}
	if l.closed.Load() {
		_ = h.close() // no call is left to report it to
	}
}

func (l *tenantList) addCloser(h *tenantHandler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closers = append(l.closers, h)
}

// moveToEnd makes h the last of the list, and returns the handler that had to leave it, if any.
func (l *tenantList) moveToEnd(h *tenantHandler) (evicted *tenantHandler) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := slices.Index(l.handlers, h); at >= 0 {
		l.handlers = append(slices.Delete(l.handlers, at, at+1), h)
		return nil
	}
	l.handlers = append(l.handlers, h)
	var oldest, newTenants int
	for _, other := range l.handlers {
		if other.isNew() {
			newTenants++
		}
	}
	switch {
	case newTenants > maxNewTenants:
		oldest = max(slices.IndexFunc(l.handlers, (*tenantHandler).isNew), 0)
	case len(l.handlers) <= maxTenants:
		return nil
	}
	evicted = l.handlers[oldest]
	l.handlers = slices.Delete(l.handlers, oldest, oldest+1)
	return evicted
}

func (l *tenantList) all() []*tenantHandler {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Concat(l.handlers, l.closers)
}

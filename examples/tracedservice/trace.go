package main

import (
	"context"
	"log/slog"
	"net/http"
)

type requestIDKey struct{}

func withRequestID(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, requestIDKey{}, id)
}

func requestID(ctx context.Context) string {
	id, _ := ctx.Value(requestIDKey{}).(string)
	return id
}

// tracedTransport passes the id upstream, and logs each exchange. A tracing library's
// transport, such as OpenTelemetry's, goes here too.
type tracedTransport struct {
	next   http.RoundTripper
	logger *slog.Logger
}

func (t tracedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx := r.Context()
	r = r.Clone(ctx)
	r.Header.Set("Request-Id", requestID(ctx))
	resp, err := t.next.RoundTrip(r)
	if err == nil {
		t.logger.InfoContext(ctx, "upstream", "path", r.URL.Path, "status", resp.StatusCode)
	}
	return resp, err
}

// tracedHandler adds the id to each record, the client's own included.
type tracedHandler struct{ slog.Handler }

func (h tracedHandler) Handle(ctx context.Context, record slog.Record) error {
	record = record.Clone()
	record.Add("request", requestID(ctx))
	return h.Handler.Handle(ctx, record)
}

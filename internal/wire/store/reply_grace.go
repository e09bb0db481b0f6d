package store

import (
	"context"
	"errors"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/fetch/fetch/internal/base/pause"
)

// replyGrace is how long an upload that is given up still waits for the reply to a part.
const replyGrace = 2 * time.Second

// awaitingReply returns a context that ends with ctx or, if its request has been sent whole by then, replyGrace
// later. A store goes on to store such a part, and keeps it for good if the upload is aborted first.
func awaitingReply(ctx context.Context) (_ context.Context, done func()) {
	var isSent atomic.Bool
	own, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		if isSent.Load() && !errors.Is(context.Cause(ctx), errStalled) {
			_ = pause.For(own, replyGrace)
		}
		cancel(context.Cause(ctx))
	})
	trace := &httptrace.ClientTrace{WroteRequest: func(info httptrace.WroteRequestInfo) { isSent.Store(info.Err == nil) }}
	return httptrace.WithClientTrace(own, trace), func() {
		stop()
		cancel(nil)
	}
}

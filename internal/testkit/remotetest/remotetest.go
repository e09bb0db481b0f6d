// Package remotetest makes handles for the tests of the layers above package remote.
package remotetest

import (
	"log/slog"
	"time"

	"github.com/fetch/fetch/internal/options"
	"github.com/fetch/fetch/internal/remote"
	"github.com/fetch/fetch/internal/testkit/scripted"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Handle returns the handle of a call with those options, whose http, https and ftp URLs all go to handler.
func Handle(handler schemes.Handler, o options.Options) remote.Handle {
	client := &remote.Client{
		Dispatcher: scripted.Dispatcher(handler), Resolve: uri.Parser{}.Resolve, Logger: slog.New(slog.DiscardHandler),
		Connections: scripted.Connections, LockTimeout: time.Minute,
	}
	return client.NewHandle(&o)
}

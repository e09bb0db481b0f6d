// Package notice has the log messages that explain a wait.
//
// It assumes a logger whose reader recognises records by their messages.
package notice

import (
	"context"
	"log/slog"
	"time"
)

// The messages.
const (
	Retrying = "retrying"
	Hashing  = "hashing"
	Listing  = "listing"
)

// noticeable is how long a person waits before wondering.
const noticeable = time.Second

// IfSlow logs the message unless done is called soon. Nothing is logged once done has returned.
func IfSlow(ctx context.Context, logger *slog.Logger, message string, subject slog.Attr) (done func()) {
	logged := make(chan struct{})
	timer := time.AfterFunc(noticeable, func() {
		defer close(logged)
		logger.LogAttrs(ctx, slog.LevelInfo, message, subject)
	})
	return func() {
		if !timer.Stop() {
			<-logged
		}
	}
}

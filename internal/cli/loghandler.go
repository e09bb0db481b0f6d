package cli

import (
	"context"
	"log/slog"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/notice"
)

// logHandler shows the library's warnings and waits and, with -v, all the rest.
type logHandler struct{ *app }

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return h.flags.verbose || level >= slog.LevelInfo && !h.flags.quiet
}

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	var details []string
	var hint string
	record.Attrs(func(attr slog.Attr) bool {
		if remedy, ok := attr.Value.Any().(fault.Remedy); ok {
			hint = "; " + h.build.insertName(remedyHint(remedy))
			return true
		}
		if record.Message == notice.Counted {
			h.screen.expect(int(attr.Value.Int64()))
		}
		details = append(details, attr.Key+": "+attr.Value.Resolve().String())
		return true
	})
	message := record.Message
	if len(details) > 0 {
		message += " (" + strings.Join(details, ", ") + ")"
	}
	switch {
	case record.Level >= slog.LevelWarn:
		h.screen.warn(message + hint)
	case h.flags.verbose && record.Level >= slog.LevelInfo:
		h.screen.print("* " + message)
	case h.flags.verbose:
		h.screen.print(message)
	case record.Message == notice.Retrying, record.Message == notice.Hashing, record.Message == notice.Listing:
		h.screen.noteWait(record.Message, message)
	}
	return nil
}

// The library adds no attributes or groups to its logger.
func (h logHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h logHandler) WithGroup(string) slog.Handler      { return h }

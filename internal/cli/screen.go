package cli

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/printable"
)

// screen is stderr. It keeps messages clear of the progress bars, and is safe
// for concurrent use.
type screen struct {
	// name is the command's.
	name  string
	flags *flags

	// mu guards progress, and keeps each line whole.
	mu       sync.Mutex
	progress *progress
}

func (s *screen) error(err error) { s.print(s.name + ": " + err.Error()) }

func (s *screen) warn(message string) { s.note(s.name + ": warning: " + message) }

func (s *screen) note(message string) {
	if !s.flags.quiet {
		s.print(message)
	}
}

func (s *screen) print(line string) {
	line = printable.Line(line) + "\n"
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress == nil || !s.progress.printAbove(line) {
		_, _ = os.Stderr.WriteString(line) // there is nowhere left to report to
	}
}

// startProgress returns nil unless a person is watching.
func (s *screen) startProgress(batch bool) *progress {
	f := s.flags
	sharesTerminal := (f.json || f.dryRun) && term.IsTerminal(int(os.Stdout.Fd()))
	if f.quiet || f.verbose || sharesTerminal || !term.IsTerminal(int(os.Stderr.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress = newProgress(os.Stderr, batch)
	return s.progress
}

// rewind returns to the start of the line. After the terminal has echoed "^C",
// the bars would otherwise wrap, and leave a line behind.
func (s *screen) rewind() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress != nil {
		_, _ = os.Stderr.WriteString("\r")
	}
}

// close removes the bars.
func (s *screen) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress != nil {
		s.progress.close()
		s.progress = nil
	}
}

// logHandler shows the library's warnings and, with -v, all the rest.
type logHandler struct{ *app }

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn || h.screen.flags.verbose
}

func (h logHandler) Handle(_ context.Context, record slog.Record) error {
	var details []string
	var hint string
	record.Attrs(func(attr slog.Attr) bool {
		if remedy, ok := attr.Value.Any().(fault.Remedy); ok {
			hint = "; " + h.build.reword(remedyHint(remedy))
			return true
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
	case record.Level >= slog.LevelInfo:
		h.screen.print("* " + message)
	default:
		h.screen.print(message)
	}
	return nil
}

// The library adds no attributes or groups to its logger.
func (h logHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h logHandler) WithGroup(string) slog.Handler      { return h }

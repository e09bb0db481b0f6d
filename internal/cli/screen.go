package cli

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/notice"
	"github.com/fetch/fetch/internal/base/printable"
	"github.com/fetch/fetch/internal/cli/progress"
)

// screen is stderr. It keeps messages clear of the progress bars, and is safe
// for concurrent use.
type screen struct {
	// name is the command's.
	name  string
	flags *flags

	// mu guards the rest, and keeps each line whole.
	mu       sync.Mutex
	progress *progress.Tracker
	// waits has the time at which noteWait last printed each kind of note.
	waits map[string]time.Time
}

func (s *screen) error(err error) { s.print(s.name + ": " + err.Error()) }

func (s *screen) warn(message string) { s.note(s.name + ": warning: " + message) }

// alwaysWarn warns even under -q. It is for problems that would otherwise look like success.
func (s *screen) alwaysWarn(message string) { s.print(s.name + ": warning: " + message) }

// note prints a message, unless -q is given.
func (s *screen) note(message string) {
	if !s.flags.quiet {
		s.print(message)
	}
}

func (s *screen) print(line string) {
	line = printable.Line(line) + "\n"
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress == nil || !s.progress.PrintAbove(line) {
		_, _ = os.Stderr.WriteString(line) // there is nowhere left to report to
	}
}

// startProgress starts bars on a terminal, or else an occasional line. It returns nil
// under -q, or if other output would mix with them on the terminal.
func (s *screen) startProgress(batch, sharesTerminal bool) *progress.Tracker {
	isTerminal := term.IsTerminal(int(os.Stderr.Fd()))
	if s.flags.quiet || isTerminal && sharesTerminal {
		return nil
	}
	shown := progress.Lines(os.Stderr)
	if isTerminal && !s.flags.verbose && os.Getenv("TERM") != "dumb" {
		shown = progress.Bars(os.Stderr)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress = progress.Start(shown, batch)
	return s.progress
}

// waitNoteInterval is the least time between two notes of one kind, so that a batch's retries do not flood the screen.
const waitNoteInterval = 2 * time.Second

// noteWait prints why the command is waiting, unless it has just printed a note of that kind.
func (s *screen) noteWait(kind, line string) {
	s.mu.Lock()
	isDue := time.Since(s.waits[kind]) >= waitNoteInterval
	if isDue {
		s.waits[kind] = time.Now()
	}
	s.mu.Unlock()
	if isDue {
		s.note(line)
	}
}

// rewind returns to the start of the line. After the terminal has echoed "^C",
// the bars would otherwise wrap, and leave a line behind.
func (s *screen) rewind() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress != nil && term.IsTerminal(int(os.Stderr.Fd())) {
		_, _ = os.Stderr.WriteString("\r")
	}
}

// close removes the bars.
func (s *screen) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress != nil {
		s.progress.Close()
		s.progress = nil
	}
}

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

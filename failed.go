package fetch

import (
	"context"
	"fmt"
	"io"
	"log/slog"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/printable"
	"github.com/fetch/fetch/internal/batch"
)

// WithFailedList has [Client.DownloadAll] and [Client.Mirror] write each file that fails to w, as a
// list for [Client.ReadJobs] whose names are below the folder of [WithDir]. It has no password or
// signature of a signed URL, and no options of [Job.With]. A failure that is not in saving one
// file, such as a folder that cannot be listed, is only a comment. The logger is warned of both.
func WithFailedList(w io.Writer) Option { return func(s *settings) { s.failed = w } }

// failedList is the writer of [WithFailedList], which may be nil.
type failedList struct {
	w      io.Writer
	logger *slog.Logger
	// comments and logins count the failures that the list cannot repeat.
	comments, logins int
}

func (l *failedList) add(outcome batch.Outcome) error {
	if l.w == nil || outcome.Err == nil {
		return nil
	}
	text := fmt.Appendf(nil, "# %s\n", printable.Line(public(outcome.Err).Error()))
	again := outcome.Again
	switch {
	case again == nil || again.Entry.CheckWritable() != nil:
		l.comments++
	case again.LacksLogin:
		l.logins++
		fallthrough
	default:
		text = again.Entry.Append(text)
	}
	if _, err := l.w.Write(text); err != nil {
		l.w = nil
		return &Error{Op: "download", Err: fault.Local(fmt.Errorf("the list of failures: %w", err))}
	}
	return nil
}

func (l *failedList) conclude(ctx context.Context) {
	if l.comments > 0 {
		l.logger.WarnContext(ctx, "some failures are only comments in their list, and need the same run again", "count", l.comments)
	}
	if l.logins > 0 {
		l.logger.WarnContext(ctx, "the list of failures leaves out the logins and signatures of URLs", "count", l.logins)
	}
}

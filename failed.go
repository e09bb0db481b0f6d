package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/filekind"
	"github.com/fetch/fetch/internal/base/printable"
	"github.com/fetch/fetch/internal/format/urllist"
	"github.com/fetch/fetch/internal/run"
)

// WithFailedList has [Client.DownloadAll] and [Client.Mirror] write each file that fails to w, as a
// list for [Client.ReadJobs], with all its checksums. Run it with the same options, but for those that expand a folder or a page.
// It has no password or signature of a signed URL, and no options of [Job.With]. A failure that is not
// in saving one file, such as a folder that cannot be listed, is a line that fails when it is read. The
// logger is warned of both.
//
// A URL's query may hold a token, so keep the list private. If w is a file that others can read, such a URL
// is left out, and a line that fails takes its place.
func WithFailedList(w io.Writer) Option { return func(s *settings) { s.failed = w } }

// failedList is the writer of [WithFailedList], which may be nil.
type failedList struct {
	w      io.Writer
	logger *slog.Logger
	// isShared says that w is a file which others can read.
	isShared bool
	// unrepeatable and logins count the failures that the list cannot try again.
	unrepeatable, logins int
	// err is the first failure to write.
	err error
}

func newFailedList(w io.Writer, logger *slog.Logger) *failedList {
	l := &failedList{w: w, logger: logger}
	if file, ok := w.(*os.File); ok {
		info, err := file.Stat()
		l.isShared = err == nil && filekind.IsFile(info) && info.Mode()&0o044 != 0
	}
	return l
}

func (l *failedList) add(outcome run.Outcome) {
	if l.w == nil || outcome.Err == nil {
		return
	}
	failure, again := printable.Line(public(outcome.Err).Error()), outcome.Again
	if earlier, ok := errors.AsType[*urllist.UnrepeatableError](outcome.Err); ok {
		failure = earlier.Failure
	}
	if again == nil || again.HasCredential && l.isShared || again.Entry.CheckWritable() != nil {
		l.addUnrepeatable(failure)
		return
	}
	if again.LacksLogin {
		l.logins++
	}
	l.write(again.Entry.Append([]byte("# " + failure + "\n")))
}

func (l *failedList) addUnrepeatable(failure string) {
	l.unrepeatable++
	l.write(urllist.AppendFailure(nil, failure))
}

func (l *failedList) write(text []byte) {
	if l.err == nil {
		_, l.err = l.w.Write(text)
	}
}

func (l *failedList) conclude(ctx context.Context) error {
	if l.w != nil && ctx.Err() != nil { // the files that were never begun have no outcome
		l.addUnrepeatable("the run did not reach its end")
	}
	if l.unrepeatable > 0 {
		l.logger.WarnContext(ctx, "some failures cannot be tried again from their list, and need the same run again", "count", l.unrepeatable)
	}
	if l.logins > 0 {
		l.logger.WarnContext(ctx, "the list of failures leaves out the logins and signatures of URLs", "count", l.logins)
	}
	if l.err != nil {
		return &Error{Op: "download", Err: fault.Local(fmt.Errorf("the list of failures: %w", l.err))}
	}
	return nil
}

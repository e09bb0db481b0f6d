package ftp

import (
	"errors"
	"log/slog"
	"path"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/tempname"
	"github.com/fetch/fetch/schemes"
)

// maxReported bounds the text of a refusal that is reported to a caller.
const maxReported = 4 << 10

// reporter passes to [schemes.Request.Replied] the replies that decide a request. It leaves out those to
// probes, whose refusal is expected and would mislead. The zero value reports nothing.
type reporter struct {
	replied func(schemes.Reply)
	// describing says that the request is a Stat.
	describing bool
	// unreported holds the refusals of other commands, in case one ends the request.
	unreported map[*schemes.StatusError]reply
}

func (r *reporter) isReported(command string) bool {
	verb, argument, _ := strings.Cut(command, " ")
	if tempname.IsLock(path.Base(argument)) {
		return false
	}
	if r.describing {
		return verb == "SIZE" || verb == "CWD"
	}
	return isTransfer(verb) || slices.Contains([]string{"DELE", "RMD", "RNTO"}, verb)
}

// reportReply logs the latest reply, and reports it to the caller if its command decides the request.
func (c *control) reportReply() {
	if c.logger.Enabled(c.ctx, slog.LevelDebug) {
		c.logger.DebugContext(c.ctx, "< "+c.maskedReply().String())
	}
	if c.reporter.replied != nil && c.reporter.isReported(c.command) && c.command != c.wayHome {
		c.reporter.report(c.maskedReply())
	}
}

// saveRefusal keeps the latest reply for reportFailure, under the error made from it, unless it has been reported.
func (c *control) saveRefusal(status *schemes.StatusError) {
	r := &c.reporter
	if r.replied == nil || r.isReported(c.command) {
		return
	}
	if r.unreported == nil {
		r.unreported = map[*schemes.StatusError]reply{}
	}
	r.unreported[status] = c.maskedReply()
}

// reportFailure reports the refusal behind err, if saveRefusal has saved it.
func (r *reporter) reportFailure(err error) {
	status, _ := errors.AsType[*schemes.StatusError](err)
	if refusal, ok := r.unreported[status]; ok {
		r.report(refusal)
	}
}

func (r *reporter) report(answer reply) {
	reported := schemes.Reply{Code: answer.code}
	if answer.code >= 300 {
		reported.Body = []byte(answer.text[:min(len(answer.text), maxReported)])
	}
	r.replied(reported)
}

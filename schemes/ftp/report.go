package ftp

import (
	"errors"
	"slices"
	"strings"

	"github.com/fetch/fetch/schemes"
)

// maxReported bounds the text of a refusal that a caller is told.
const maxReported = 4 << 10

// reporter tells a session's owner of the replies that decide its request. The many
// probes, whose refusal is expected, would only mislead. The zero value tells nobody.
type reporter struct {
	replied func(schemes.Reply)
	// describing says that the request is for a description alone.
	describing bool
	// withheld holds the refusals of other commands, in case one ends the request.
	withheld map[*schemes.StatusError]reply
}

func (r *reporter) decides(command string) bool {
	verb, _, _ := strings.Cut(command, " ")
	if r.describing {
		return verb == "SIZE" || verb == "CWD"
	}
	return isTransfer(verb) || slices.Contains([]string{"DELE", "RMD", "RNTO"}, verb)
}

// reportReply reports the latest reply, if its command is one that decides.
func (c *control) reportReply() {
	if c.reporter.replied != nil && c.reporter.decides(c.command) {
		c.reporter.report(c.shown())
	}
}

// withhold keeps the latest reply, which status stands for, unless it has been reported.
func (c *control) withhold(status *schemes.StatusError) {
	r := &c.reporter
	if r.replied == nil || r.decides(c.command) {
		return
	}
	if r.withheld == nil {
		r.withheld = map[*schemes.StatusError]reply{}
	}
	r.withheld[status] = c.shown()
}

// reportFailure reports the refusal behind err, if that was withheld.
func (r *reporter) reportFailure(err error) {
	status, _ := errors.AsType[*schemes.StatusError](err)
	if refusal, ok := r.withheld[status]; ok {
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

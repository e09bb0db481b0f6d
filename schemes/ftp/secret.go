package ftp

import (
	"errors"
	"log/slog"
	"strings"

	"github.com/fetch/fetch/schemes"
)

// hide takes the password out of text that is to be shown. Servers drop the
// spaces around it.
func (c *control) hide(text string) string { return hidePassword(text, c.password) }

func hidePassword(text, password string) string {
	password = strings.TrimSpace(password)
	if password == "" {
		return text
	}
	return strings.ReplaceAll(text, password, "***")
}

// shown returns the latest reply, fit for a trace or an error. Its meaning must
// be read from c.last, since a short password may match any part of it.
func (c *control) shown() reply { return reply{c.last.code, c.hide(c.last.text)} }

// refusal says what the latest reply means.
func (c *control) refusal() error {
	err := c.last.refusal(c.command)
	if status, ok := errors.AsType[*schemes.StatusError](err); ok {
		status.Message = c.shown().message(c.hideArgument(c.command))
		c.withhold(status)
	}
	return err
}

// hideArgument serves a command, which may repeat a path that the server gave.
func (c *control) hideArgument(command string) string {
	verb, argument, found := strings.Cut(command, " ")
	if !found {
		return command
	}
	return verb + " " + c.hide(argument)
}

func (c *control) traceReply() {
	if c.logger.Enabled(c.ctx, slog.LevelDebug) {
		c.logger.DebugContext(c.ctx, "< "+c.shown().String())
	}
}

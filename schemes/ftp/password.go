package ftp

import (
	"errors"
	"strings"

	"github.com/fetch/fetch/schemes"
)

// hide masks the session's password in text that is to be shown.
func (c *control) hide(text string) string { return hidePassword(text, c.password) }

// hidePassword masks a password in text. It ignores the spaces around the password, which servers drop.
func hidePassword(text, password string) string {
	password = strings.TrimSpace(password)
	if password == "" {
		return text
	}
	return strings.ReplaceAll(text, password, "***")
}

// maskedReply returns the latest reply with the password masked, for a log or an error. Read its meaning from c.last
// instead, since a short password may match any part of it.
func (c *control) maskedReply() reply { return reply{c.last.code, c.hide(c.last.text)} }

// refusal converts the latest reply into an error, with the password masked.
func (c *control) refusal() error {
	err := c.last.refusal(c.command)
	if status, ok := errors.AsType[*schemes.StatusError](err); ok {
		status.Message = c.maskedReply().message(c.hideArgument(c.command))
		c.saveRefusal(status)
	}
	return err
}

// hideArgument masks the password in a command's argument, which may repeat a path that the server gave.
func (c *control) hideArgument(command string) string {
	verb, argument, found := strings.Cut(command, " ")
	if !found {
		return command
	}
	return verb + " " + c.hide(argument)
}

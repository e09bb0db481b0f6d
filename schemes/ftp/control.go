package ftp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fetch/fetch/schemes"
)

var errNoPipelining = errors.New("the server drops commands that arrive together")

// control is the control connection. It sends commands, both the library's and raw
// ones, reads replies of bounded size, and logs both without the password.
//
// Commands may be pipelined: [control.sendAhead] sends several in one write. When one
// of them is issued later, nothing is written, and its reply is already on the way.
type control struct {
	net.Conn
	reader *bufio.Reader
	logger *slog.Logger
	// ctx is the current call's context. It is used only for logging.
	ctx    context.Context
	quirks *quirks
	// password is masked wherever the server echoes it.
	password string
	// pipelineTimeout bounds the wait between two replies to pipelined commands, until the server has shown that it
	// supports pipelining.
	pipelineTimeout time.Duration
	// alive is called for each reply, to reset the stall timer.
	alive    func()
	reporter reporter

	// ahead holds the commands that have been sent, and not yet issued.
	ahead []string
	// wayHome, if not empty, is a CWD among them whose refusal ends the session. Nothing is changed on the server before its reply.
	wayHome string
	// nextIsPipelined says that the next reply is to a command that was sent behind another.
	nextIsPipelined bool
	probingTelnet   bool
	// command is the one being answered, and last is its latest reply.
	command string
	last    reply
	// err is why the connection can no longer be used.
	err error
}

// sendAhead pipelines commands that will be issued in this order. If one is never issued, its reply is discarded.
// It does nothing on a server that cannot pipeline.
func (c *control) sendAhead(commands ...string) {
	if c.quirks.serial.Load() || len(commands) == 0 {
		return
	}
	if c.wayHome != "" && slices.ContainsFunc(commands, mayChangeServer) {
		_, _ = c.ask(c.wayHome) // c.err keeps any failure
	}
	c.probeTelnetFor(commands...)
	c.write(commands...)
	c.ahead = append(c.ahead, commands...)
}

// harmlessVerbs are those of the pipelined commands that do no harm in a wrong folder.
var harmlessVerbs = []string{"CWD", "PWD", "SIZE", "MDTM", "STAT", "MLST", "RNFR", "PRET", "EPSV", "PASV"}

func mayChangeServer(command string) bool {
	verb, _, _ := strings.Cut(command, " ")
	return !slices.Contains(harmlessVerbs, verb)
}

// sendAndIgnore sends a command and ignores its reply. It waits for that only on a server that cannot pipeline.
func (c *control) sendAndIgnore(command string) {
	if c.quirks.serial.Load() {
		_, _ = c.ask(command) // a lost connection shows at the next command
	}
	c.sendAhead(command)
}

// ask sends a command, unless it was sent ahead, and returns its reply.
func (c *control) ask(command string) (reply, error) {
	c.issue(command)
	return c.receive()
}

// issue makes command the one whose reply is read next. It sends the command unless that was sent ahead, and
// discards the replies to earlier ones.
func (c *control) issue(command string) {
	c.probeTelnetFor(command)
	sent := slices.Contains(c.ahead, command)
	for len(c.ahead) > 0 {
		c.command, c.ahead = c.ahead[0], c.ahead[1:]
		if c.command == command {
			break
		}
		_, _ = c.receive() // c.err keeps any failure
	}
	c.command = command
	if !sent {
		c.write(command)
	}
}

// write sends commands in one write, and logs them. A failure is kept in c.err.
func (c *control) write(commands ...string) {
	var lines strings.Builder
	for _, command := range commands {
		line, err := c.escape(command)
		if err != nil {
			c.err = cmp.Or(c.err, err)
			return
		}
		lines.WriteString(line + "\r\n")
		if strings.HasPrefix(command, "PASS ") {
			command = "PASS ***"
		}
		c.logger.DebugContext(c.ctx, "> "+c.hideArgument(command))
	}
	if c.err == nil {
		_, c.err = c.Write([]byte(lines.String()))
	}
}

// receive reads, logs and reports one reply. The first pipelined reply also shows whether the server supports
// pipelining.
func (c *control) receive() (reply, error) {
	if c.err != nil {
		return reply{}, c.err
	}
	probing := c.nextIsPipelined && !c.quirks.pipelines.Load()
	if probing {
		_ = c.SetReadDeadline(time.Now().Add(c.pipelineTimeout))
		defer c.SetReadDeadline(time.Time{}) //nolint:errcheck // the next read reports a closed connection
	}
	c.last, c.err = readReply(c.reader)
	switch {
	case probing && errors.Is(c.err, os.ErrDeadlineExceeded):
		c.quirks.serial.Store(true)
		c.err = errNoPipelining
	case c.err == nil:
		if probing {
			c.quirks.pipelines.Store(true)
		}
		c.nextIsPipelined = len(c.ahead) > 0
		c.alive()
		c.reportReply()
		c.quirks.learn(c.command, c.last)
		if c.last.code == 421 {
			c.err = c.refusal()
		}
		c.checkWayHome()
	}
	return c.last, c.err
}

func (c *control) checkWayHome() {
	if c.wayHome == "" || c.command != c.wayHome {
		return
	}
	if c.wayHome = ""; c.last.code/100 != 2 {
		c.err = cmp.Or(c.err, errCannotGoHome)
	}
}

// receiveFinal reads replies until one is not preliminary (1xx).
func (c *control) receiveFinal() (reply, error) {
	return c.receiveUntil(func(r reply) bool { return r.code/100 != 1 })
}

// receiveUntil reads replies, and returns the first that is wanted.
func (c *control) receiveUntil(isWanted func(reply) bool) (reply, error) {
	for range 1 + maxExtraReplies {
		if r, err := c.receive(); err != nil || isWanted(r) {
			return r, err
		}
	}
	c.err = errInvalidReply
	return reply{}, c.err
}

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

package ftp

import (
	"errors"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
)

// By RFC 959 the control connection is Telnet, where the byte 255 starts a command and is
// doubled to stand for itself. ProFTPD reads it so, and vsftpd takes every byte as it comes.
// The wrong spelling names another file, so a server is probed before it is sent that byte.

// iac is the byte 255, which Telnet calls "interpret as command".
const iac = "\xff"

// How a server reads the byte 255.
const (
	telnetUntried int32 = iota
	// telnetIgnored says that it takes the byte as it is.
	telnetIgnored
	// telnetEscaped says that the byte must be doubled.
	telnetEscaped
	// telnetMangled says that it drops the byte even when that is doubled.
	telnetMangled
)

var errAmbiguousName = fault.New(errors.ErrUnsupported, "the name has the byte 255, and the server could take it for another name")

// needsEscape reports whether a command has the byte 255. USER and PASS never count: they name no file, and come
// before a server can be probed.
func needsEscape(command string) bool {
	return strings.Contains(command, iac) && !strings.HasPrefix(command, "USER ") && !strings.HasPrefix(command, "PASS ")
}

// probeTelnetFor probes the server, if one of the commands is the first to have the byte 255.
func (c *control) probeTelnetFor(commands ...string) {
	isUntried := c.quirks.telnet.Load() == telnetUntried && !c.probingTelnet
	if !isUntried || !slices.ContainsFunc(commands, needsEscape) {
		return
	}
	c.probingTelnet = true
	found := c.probeTelnet()
	c.probingTelnet = false
	if c.err == nil {
		c.quirks.telnet.Store(found)
	}
}

// probeTelnet finds out how the server reads the byte 255, by which bytes it drops from within a NOOP.
func (c *control) probeTelnet() int32 {
	const interrupt, noOperation = iac + "\xf4", iac + "\xf1"
	switch {
	case c.drops(iac + iac):
		return telnetMangled
	case c.drops(interrupt), c.drops(noOperation), c.drops(iac):
		return telnetEscaped
	}
	return telnetIgnored
}

// drops reports whether the server takes a NOOP with those bytes inserted for a plain one. A PWD follows, since
// pure-ftpd gives no reply at all to such a command. A failure is kept in c.err.
func (c *control) drops(inserted string) bool {
	probe := "NO" + inserted + "OP"
	c.sendAhead(probe, "PWD")
	r, _ := c.ask(probe)
	if r.code == 257 {
		c.ahead, c.nextIsPipelined = nil, false
		return false
	}
	_, _ = c.ask("PWD")
	return r.code/100 == 2
}

// escape returns the command as it must be sent to this server, or an error if no spelling is safe.
func (c *control) escape(command string) (string, error) {
	if c.probingTelnet || !needsEscape(command) {
		return command, nil
	}
	switch found := c.quirks.telnet.Load(); {
	case found == telnetEscaped:
		return strings.ReplaceAll(command, iac, iac+iac), nil
	case found == telnetIgnored && !strings.Contains(command, iac+iac): // no probe shows whether it reads two as one
		return command, nil
	}
	return "", errAmbiguousName
}

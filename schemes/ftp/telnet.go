package ftp

import (
	"errors"
	"slices"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
)

// By RFC 959 the control connection is Telnet, where the byte 255 starts a command and is
// doubled to stand for itself. ProFTPD reads it so, and vsftpd takes every byte as it comes.
// The wrong spelling names another file, so a server is tested before it is sent that byte.

const iac = "\xff"

// How a server reads the byte 255.
const (
	telnetUntried int32 = iota
	telnetIgnored
	telnetSpoken
	// telnetMangled says that it drops the byte even when that is doubled.
	telnetMangled
)

var errAmbiguousName = fault.New(errors.ErrUnsupported, "the name has the byte 255, and the server could take it for another name")

// needsEscape leaves out the login, which names no file and comes before a server can be tested.
func needsEscape(command string) bool {
	return strings.Contains(command, iac) && !strings.HasPrefix(command, "USER ") && !strings.HasPrefix(command, "PASS ")
}

// prepareFor tests the server, if one of the commands is the first to need that.
func (c *control) prepareFor(commands ...string) {
	if c.quirks.telnet.Load() != telnetUntried || c.testing || !slices.ContainsFunc(commands, needsEscape) {
		return
	}
	c.testing = true
	found := c.testTelnet()
	c.testing = false
	if c.err == nil {
		c.quirks.telnet.Store(found)
	}
}

// testTelnet sees which bytes the server drops from within a NOOP.
func (c *control) testTelnet() int32 {
	const interrupt, noOperation = iac + "\xf4", iac + "\xf1"
	switch {
	case c.drops(iac + iac):
		return telnetMangled
	case c.drops(interrupt), c.drops(noOperation), c.drops(iac):
		return telnetSpoken
	}
	return telnetIgnored
}

// drops reports that the server takes a NOOP with those bytes inserted for a plain one. A PWD
// follows, since pure-ftpd gives no reply at all to such a command. c.err keeps any failure.
func (c *control) drops(inserted string) bool {
	probe := "NO" + inserted + "OP"
	c.sendAhead(probe, "PWD")
	r, _ := c.ask(probe)
	if r.code == 257 {
		c.ahead, c.lagging = nil, false
		return false
	}
	_, _ = c.ask("PWD")
	return r.code/100 == 2
}

// escape returns the command as the server must be sent it.
func (c *control) escape(command string) (string, error) {
	if c.testing || !needsEscape(command) {
		return command, nil
	}
	switch found := c.quirks.telnet.Load(); {
	case found == telnetSpoken:
		return strings.ReplaceAll(command, iac, iac+iac), nil
	case found == telnetIgnored && !strings.Contains(command, iac+iac): // no test shows whether it reads two as one
		return command, nil
	}
	return "", errAmbiguousName
}

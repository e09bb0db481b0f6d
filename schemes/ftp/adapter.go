package ftp

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"strings"

	"github.com/jlaffaye/ftp"

	"github.com/fetch/fetch/internal/base/lazyregexp"
)

// adapter is the control connection that jlaffaye/ftp is given. It passes the
// library's commands to a [control], and the server's replies back.
//
// The library logs in, reads FEAT, negotiates data connections (PRET, EPSV, PASV),
// resumes, downloads, uploads, asks for sizes, renames, removes, handles folders and
// quits. This file has every change that is made to its dialogue, each with its reason.
//
// These jobs are done without the library:
//   - TLS. Its own would be layered over the adapter, which could then read no
//     reply, and it adds none to the connections that a dial function returns.
//   - Pipelining, and limits on the size of a reply and the wait for it. It has none.
//   - Parsing listings. Its List drops the lines that it cannot parse, without an
//     error, and takes symlinks in MLSD for files.
//   - Reading and setting times. GetTime and SetTime refuse unless FEAT lists the
//     command, and many servers that have MDTM do not list it.
//   - OPTS UTF8. Its Login waits for the reply, and fails if that is a refusal.
//   - NOOP after an aborted transfer. NoOp reads one reply, and there may be more.
//   - MLST, STAT and SITE CHMOD. It has no call that gives or sets a file's mode.
type adapter struct {
	// Conn is the bare socket, which serves Close and the deadlines.
	net.Conn
	control *control
	// listCommand is sent in place of RETR while [session.openListing] runs.
	listCommand string
	// unread is the part of a reply that the library has yet to read.
	unread string
}

// Write takes one command from the library.
func (a *adapter) Write(p []byte) (int, error) {
	command := strings.TrimSuffix(string(p), "\r\n")
	// The library falls back to PASV only if EPSV is refused, not if its port is
	// unreachable, and DialWithDisabledEPSV cannot reach a session that is open.
	if command == "EPSV" && a.control.quirks.epsv.Load() == epsvDead {
		a.unread = reply{502, "EPSV was not sent"}.encode()
		return len(p), nil
	}
	if prefix, isRETR := strings.CutSuffix(command, "RETR "); isRETR && a.listCommand != "" {
		command = prefix + a.listCommand // the prefix may be PRET
	}
	a.control.issue(command)
	return len(p), a.control.err
}

// Read gives the library the reply to its latest command.
func (a *adapter) Read(p []byte) (int, error) {
	if a.unread == "" {
		if err := a.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}

// RemoteAddr returns a placeholder, which [session.dialData] ignores. The library
// panics on any but a TCP address, and a proxy's connection may have another kind.
func (a *adapter) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

// fill receives the next reply that the library is to read.
func (a *adapter) fill() error {
	c := a.control
	verb, _, _ := strings.Cut(c.command, " ")
	startsTransfer := isTransfer(verb) && c.last.code/100 != 1
	receive := c.receiveFinal // the library takes any other 1xx, such as "120 Wait", for a failure
	if startsTransfer {
		receive = c.receive
	}
	r, err := receive()
	if err != nil {
		return err
	}
	a.unread = r.forLibrary(verb).encode()
	// With nothing to send, some servers skip the 150 that the library insists on.
	if startsTransfer && r.code/100 == 2 {
		a.unread = reply{150, "implied"}.encode() + a.unread
	}
	return nil
}

// successCodes holds the one code that the library accepts as each command's success.
// Servers also use others, such as 202 for PASS and 200 for CWD. The greeting's verb is "".
var successCodes = map[string]int{
	"": 220, "USER": 230, "PASS": 230, "FEAT": 211, "TYPE": 200, "PBSZ": 200, "PROT": 200,
	"CWD": 250, "RNTO": 250, "DELE": 250, "RMD": 250, "MKD": 257,
}

var passiveAddress = lazyregexp.New(`\d{1,3}(, ?\d{1,3}){5}`)

// forLibrary rewrites a valid reply that the library would reject or misread
// into the usual form, with the same meaning. It leaves other replies alone.
func (r reply) forLibrary(verb string) reply {
	if expected, ok := successCodes[verb]; ok && r.code/100 == 2 {
		r.code = expected
	}
	switch {
	case isTransfer(verb) && r.confirmsTransfer(): // it rejects 250
		r.code = 226
	case verb == "FEAT": // it sees only the features that are indented and in capitals
		var features strings.Builder
		for line := range strings.SplitSeq(strings.ToUpper(r.text), "\n") {
			features.WriteString("\n " + strings.TrimSpace(line))
		}
		r.text = features.String()
	case verb == "PASV": // it needs brackets around the address, and no spaces in it
		if address := passiveAddress().FindString(r.text); address != "" {
			r.text = "(" + strings.ReplaceAll(address, " ", "") + ")"
		}
	case verb == "SIZE" && r.code == 213: // it rejects any text beside the number
		r.text, _, _ = strings.Cut(r.lastLine(), " ")
	}
	return r
}

// encode returns the reply as it is written on the wire.
func (r reply) encode() string {
	var wire strings.Builder
	for line := range strings.Lines(strings.TrimSuffix(r.text, r.lastLine())) {
		fmt.Fprintf(&wire, "%d-%s\r\n", r.code, strings.TrimSuffix(line, "\n"))
	}
	fmt.Fprintf(&wire, "%d %s\r\n", r.code, r.lastLine())
	return wire.String()
}

// openListing starts the transfer of a listing, such as "MLSD" or "LIST -a". It goes
// through Retr, the library's only call that hands over a data connection: List keeps
// the bytes to itself, and is bound to one listing command for the whole session.
func (s *session) openListing(command string) (*ftp.Response, error) {
	s.adapter.listCommand = command
	defer func() { s.adapter.listCommand = "" }()
	return s.conn.Retr("")
}

// call runs a function of the library, and replaces its error by one that says what
// the server or the network did. The library's own errors may lose the reply's code,
// or show a password that the server echoed.
func (s *session) call(f func() error) (err error) {
	c := s.control
	defer func() {
		if recover() != nil { // a malformed reply to PASV or PWD makes the library panic
			s.unusable, err = true, errInvalidReply
		}
	}()
	s.dataErr = nil
	if err = f(); err == nil {
		return nil
	}
	if lost := cmp.Or(c.err, s.dataErr); lost != nil {
		return lost
	}
	_, isWrongCode := errors.AsType[*textproto.Error](err)
	isFailureCode := c.last.code >= 400 || c.last.code == 332 // 332 asks for an account
	if isWrongCode || isFailureCode {
		return c.refusal()
	}
	return errInvalidReply
}

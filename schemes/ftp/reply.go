package ftp

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
)

const (
	// maxReply bounds a whole reply, and maxMessage the part of it that an error shows.
	maxReply   = 1 << 20
	maxMessage = 200
	// maxExtraReplies bounds the replies that are skipped in one exchange.
	maxExtraReplies = 16
)

var errInvalidReply = &schemes.StatusError{Message: "the reply is not valid FTP"}

// reply is a server's answer to a command. Its text has the answer's lines, without their codes.
type reply struct {
	code int
	text string
}

// readReply reads one reply, of at most maxReply bytes.
func readReply(r *bufio.Reader) (reply, error) {
	var text []byte
	var code string
	for {
		start := len(text)
		for more := true; more; {
			var part []byte
			var err error
			if part, more, err = r.ReadLine(); errors.Is(err, io.EOF) {
				return reply{}, fault.New(io.ErrUnexpectedEOF, "the server closed the connection")
			} else if err != nil {
				return reply{}, err
			}
			text = append(text, part...)
			if len(text) >= maxReply {
				return reply{}, fault.New(schemes.ErrTooLarge, "the server's reply is over the limit of 1 MiB")
			}
		}
		line := string(text[start:]) + " "
		if code == "" {
			if startsWithCode(line) {
				code = line[:3]
			} else if strings.TrimSpace(line) != "" {
				return reply{}, errInvalidReply
			}
		}
		last := strings.HasPrefix(line, code+" ")
		hasCode := last || strings.HasPrefix(line, code+"-")
		if code != "" && hasCode {
			text = append(text[:start], line[4:]...)
			if last {
				n, _ := strconv.Atoi(code)
				return reply{n, strings.TrimSpace(string(text))}, nil
			}
		}
		text = append(text, '\n')
	}
}

// startsWithCode reports whether line starts with a reply code, and then a space or a hyphen.
func startsWithCode(line string) bool {
	if len(line) < len("200 ") {
		return false
	}
	code, err := strconv.Atoi(line[:3])
	return err == nil && code >= 100 && (line[3] == ' ' || line[3] == '-')
}

// isTransfer reports whether a command uses a data connection.
func isTransfer(verb string) bool {
	return slices.Contains([]string{"RETR", "STOR", "LIST", "MLSD"}, verb)
}

// confirmsTransfer reports whether the reply says that a transfer is complete, by RFC 959. Other 2xx replies, such
// as the goodbye of a server that is shutting down, say nothing about the data.
func (r reply) confirmsTransfer() bool { return r.code == 226 || r.code == 250 }

func (r reply) lastLine() string { return r.text[strings.LastIndexByte(r.text, '\n')+1:] }

// mentions reports whether the text has any of the phrases, which must be in lower case.
func (r reply) mentions(phrases ...string) bool {
	text := strings.ToLower(r.text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// refusal converts a failing reply to command into an error of the right kind.
func (r reply) refusal(command string) error {
	err := &schemes.StatusError{Code: r.code, Message: r.message(command)}
	login := isLogin(command)
	wantsLogin := r.code == 332 || r.code == 430
	refusesLogin := login && (r.code/100 == 5 || wantsLogin)
	switch {
	case r.code == 421, login && r.mentions("too many", "maximum", "limit", "try again later", "already connected"):
		return &schemes.TransientError{Err: err, Busy: login}
	case refusesLogin:
		err.Kind = schemes.ErrLogin
	case r.code == 530, r.code == 532, wantsLogin,
		r.code >= 450 && r.mentions("denied", "permission", "not permitted", "not allowed"):
		err.Kind = fs.ErrPermission
	case r.code == 550, r.code == 450 && r.mentions("no such", "not found"), r.code == 551 && r.mentions("not available"):
		err.Kind = fs.ErrNotExist
	case r.code/100 == 4:
		return &schemes.TransientError{Err: err}
	case r.code == 500, r.code == 502, r.code == 504:
		err.Kind = errors.ErrUnsupported
	case r.code == 553:
		err.Kind = fs.ErrPermission
	}
	return err
}

// message returns the reply as an error shows it. It adds the command, unless that is part of the login.
func (r reply) message(command string) string {
	text := r.String()
	text = text[:min(len(text), maxMessage)]
	if isLogin(command) {
		return text
	}
	return text + " (" + command + ")"
}

// isLogin reports whether a command is part of the login. The empty one stands for the greeting.
func isLogin(command string) bool {
	verb, _, _ := strings.Cut(command, " ")
	return verb == "" || verb == "USER" || verb == "PASS"
}

// isRefusal reports whether err is a failing reply from the server, and not the loss of the session.
func isRefusal(err error) bool {
	status, ok := errors.AsType[*schemes.StatusError](err)
	return ok && status.Code != 0 && status.Code != 421 && !errors.Is(err, errNoTunnel)
}

// isPermanentRefusal reports whether err is a permanent refusal, which the same command would get again.
func isPermanentRefusal(err error) bool { return isRefusal(err) && !fault.IsTransient(err) }

// saysMissing reports whether the text says that a file does not exist. The code cannot, since 550 stands for any
// failure.
func (r reply) saysMissing() bool {
	return r.mentions("no such", "not found", "not exist", "cannot find")
}

func (r reply) String() string {
	return fmt.Sprintf("%d %s", r.code, strings.Join(strings.Fields(r.text), " "))
}

package mailto

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/schemes"
)

// maxReply bounds a reply that is read without go-smtp.
const maxReply = 64 << 10

// session is a connection to a mail server.
type session struct {
	*smtp.Client
	conn    net.Conn
	timeout time.Duration
}

// errBadName marks a refusal that another name in the greeting may avoid. Nothing has been sent.
var errBadName = errors.New("the name in the greeting was refused")

// markIfBadName marks err with errBadName if the server's reply mentions the
// greeting. Postfix delays that refusal until it has a recipient.
func markIfBadName(reply, err error) error {
	refusal, ok := errors.AsType[*smtp.SMTPError](reply)
	if ok && greetingVerb().MatchString(refusal.Message) {
		return fault.Mark(errBadName, err)
	}
	return err
}

var greetingVerb = lazyregexp.New(`(?i)\b(helo|ehlo)\b`)

// ownAddress stands for the address literal that RFC 5321 asks of a client with
// no public name. It does not reveal the machine's own name.
const ownAddress = ""

func (s Server) open(ctx context.Context, name string) (*session, error) {
	conn, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	config := cmp.Or(s.TLS, &tls.Config{}).Clone()
	config.ServerName = cmp.Or(config.ServerName, s.URL.Host())
	name = cmp.Or(name, addressLiteral(conn.LocalAddr()))
	opened := &session{conn: conn, timeout: s.timeout()}
	if s.URL.Scheme() == "smtps" {
		opened.conn = tls.Client(conn, config)
	}
	err = opened.greet(opened.conn, name)
	if canUpgrade := err == nil && !opened.isSecure() && opened.offers("STARTTLS"); canUpgrade {
		err = opened.startTLS(config, name)
	}
	if err != nil {
		conn.Close()
		return nil, explainGreeting(err)
	}
	return opened, nil
}

// explainGreeting wraps an error of the greeting. It marks any refusal with errBadName, unless the server is closing.
func explainGreeting(err error) error {
	const codeClosing = 421
	if refusal, ok := errors.AsType[*smtp.SMTPError](err); ok && refusal.Code != codeClosing {
		return fault.Mark(errBadName, explain("greeting", err))
	}
	return markIfBadName(err, explain("greeting", err))
}

// connect opens a connection that lasts as long as ctx.
func (s Server) connect(ctx context.Context) (net.Conn, error) {
	port, dial := 587, s.Dial
	if s.URL.Scheme() == "smtps" {
		port = 465
	}
	if dial == nil {
		dial = (&net.Dialer{Timeout: s.timeout()}).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(s.URL.Host(), strconv.Itoa(cmp.Or(s.URL.Port(), port))))
	if err == nil {
		context.AfterFunc(ctx, func() { conn.Close() })
	}
	return conn, err
}

func (s Server) timeout() time.Duration { return cmp.Or(s.Timeout, time.Minute) }

func addressLiteral(addr net.Addr) string {
	local, ok := addr.(*net.TCPAddr)
	switch {
	case !ok:
		return "[127.0.0.1]"
	case local.IP.To4() == nil:
		return "[IPv6:" + local.IP.String() + "]"
	}
	return "[" + local.IP.String() + "]"
}

func (s *session) greet(conn net.Conn, name string) error {
	s.Client = smtp.NewClient(conn)
	s.CommandTimeout = s.timeout
	return s.Hello(name)
}

// startTLS upgrades the connection. It does not use go-smtp's method, which always greets
// as localhost. The new client knows nothing that was said or buffered in plain text.
func (s *session) startTLS(config *tls.Config, name string) error {
	if _, _, err := s.ask("STARTTLS", 220); err != nil {
		return err
	}
	s.conn = tls.Client(s.conn, config)
	return s.greet(greeted{s.conn, io.MultiReader(strings.NewReader("220 -\r\n"), s.conn)}, name)
}

// greeted starts with the greeting that a new client waits for.
type greeted struct {
	net.Conn
	reader io.Reader
}

func (g greeted) Read(p []byte) (int, error) { return g.reader.Read(p) }

func (s *session) isSecure() bool {
	_, secure := s.conn.(*tls.Conn)
	return secure
}

func (s *session) offers(extension string) bool {
	offered, _ := s.Extension(extension)
	return offered
}

// ask sends a line past go-smtp. A reply with another code than the one that is
// expected comes with an [smtp.SMTPError].
func (s *session) ask(line string, expected int) (code int, text string, err error) {
	_ = s.conn.SetDeadline(time.Now().Add(s.timeout))
	defer s.conn.SetDeadline(time.Time{}) //nolint:errcheck // the next command reports a closed connection
	if _, err := fmt.Fprintf(s.conn, "%s\r\n", line); err != nil {
		return 0, "", err
	}
	code, text, err = textproto.NewReader(bufio.NewReader(io.LimitReader(s.conn, maxReply))).ReadResponse(0)
	if err == nil && code != expected {
		err = &smtp.SMTPError{Code: code, Message: text}
	}
	return code, text, err
}

const (
	codeLoggedIn = 235
	codePrompt   = 334
	// maxPrompts allows a server to ask for the user twice.
	maxPrompts = 3
)

// login opens a session, and logs in if the URL has a user.
func (s Server) login(ctx context.Context, name string) (*session, error) {
	opened, err := s.open(ctx, name)
	user, password := s.URL.User(), s.URL.Password()
	switch {
	case err != nil || user == "":
		return opened, err
	case !opened.isSecure() && !isLoopback(opened.conn.RemoteAddr()):
		return nil, fault.New(schemes.ErrTLS, "the server offers no STARTTLS, so the password was not sent; try smtps://")
	case opened.offersOnlyLogin():
		err = opened.answerPrompts(user, password)
	default:
		err = opened.Auth(sasl.NewPlainClient("", user, password))
	}
	return opened, explain("login", hidePassword(err, user, password))
}

// offersOnlyLogin reports whether the server offers AUTH LOGIN, and not AUTH PLAIN.
func (s *session) offersOnlyLogin() bool {
	return !s.SupportsAuth(sasl.Plain) && (s.SupportsAuth(sasl.Login) || s.offers("AUTH=LOGIN"))
}

// hidePassword takes the password out of a reply that echoes it, as it is or as it was sent.
func hidePassword(err error, user, password string) error {
	if err == nil || password == "" {
		return err
	}
	hide := strings.NewReplacer(encode("\x00"+user+"\x00"+password), "***", encode(password), "***", password, "***").Replace
	if reply, ok := errors.AsType[*smtp.SMTPError](err); ok {
		return &smtp.SMTPError{Code: reply.Code, Message: hide(reply.Message)}
	}
	if garbled, ok := errors.AsType[textproto.ProtocolError](err); ok {
		return textproto.ProtocolError(hide(string(garbled)))
	}
	return err
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func isLoopback(addr net.Addr) bool {
	peer, ok := addr.(*net.TCPAddr)
	return ok && peer.IP.IsLoopback()
}

// answerPrompts logs in by AUTH LOGIN, which has no standard. go-sasl knows only
// one wording of its prompts, and go-smtp only prompts in base64.
func (s *session) answerPrompts(user, password string) error {
	code, prompt, err := s.ask("AUTH LOGIN", codeLoggedIn)
	var sentPassword bool
	for round := 0; code == codePrompt; round++ {
		answer, isPassword := user, wantsPassword(prompt, round > 0 && !sentPassword)
		if mustStop := round == maxPrompts || isPassword && sentPassword; mustStop {
			break // a password is tried once, since servers lock accounts
		}
		if isPassword {
			answer, sentPassword = password, true
		}
		code, prompt, err = s.ask(encode(answer), codeLoggedIn)
	}
	return err
}

// wantsPassword reports whether a prompt asks for the password. If its words are unknown, due decides.
func wantsPassword(prompt string, due bool) bool {
	if decoded, err := base64.StdEncoding.DecodeString(prompt); err == nil {
		prompt = string(decoded)
	}
	prompt = strings.ToLower(prompt)
	asksForUser := strings.Contains(prompt, "user") && strings.Contains(prompt, "name")
	return passwordWord().MatchString(prompt) || due && !asksForUser
}

// passwordWord matches "passwd" and "mot de passe", but not "passport".
var passwordWord = lazyregexp.New(`pass(w|phrase|code|e?\b)`)

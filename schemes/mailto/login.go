package mailto

import (
	"context"
	"encoding/base64"
	"errors"
	"net"
	"net/textproto"
	"strings"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/schemes"
)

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

package mailto

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// Server is a mail server that takes messages for delivery.
type Server struct {
	// URL is smtp://user:password@host:587, which uses STARTTLS wherever it is
	// offered, or smtps://user:password@host:465. The login and port are optional.
	URL *uri.URL

	// TLS, if not nil, holds the trusted roots and client certificates.
	TLS *tls.Config

	// Dial, if not nil, opens the connection.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// Timeout bounds connecting, and the wait for each reply. The default is a minute.
	Timeout time.Duration
}

// Send submits the message, without its Bcc field. It makes one attempt. If
// any recipient is refused, nobody gets the message, and the error names them.
// A password is sent without TLS only to a loopback address.
func (m *Message) Send(ctx context.Context, server Server) error {
	if server.URL == nil || server.URL.Scheme() != "smtp" && server.URL.Scheme() != "smtps" || server.URL.Host() == "" {
		return fault.Invalid("the mail server's URL is smtp://[user@]host[:port] or smtps://...")
	}
	sender, err := m.sender()
	if err != nil {
		return err
	}
	recipients, err := parseAll("recipients", slices.Concat(m.To, m.Cc, m.Bcc))
	if len(recipients) == 0 {
		return cmp.Or(err, fault.Invalid("the message has no recipient"))
	}
	public := *m
	public.Bcc = nil
	content, err := public.Compose()
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client, err := server.login(ctx)
	if err == nil {
		err = submit(client, sender, recipients, content)
	}
	if ctx.Err() != nil && err != nil && !errors.Is(err, schemes.ErrUnconfirmed) {
		return ctx.Err()
	}
	return err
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

func (s Server) open(ctx context.Context) (*smtp.Client, error) {
	config := cmp.Or(s.TLS, &tls.Config{}).Clone()
	config.ServerName = cmp.Or(config.ServerName, s.URL.Host())
	conn, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	if s.URL.Scheme() == "smtps" {
		return smtp.NewClient(tls.Client(conn, config)), nil
	}
	stalled := time.AfterFunc(s.timeout(), func() { conn.Close() })
	client, err := smtp.NewClientStartTLS(conn, config)
	stalled.Stop()
	// go-smtp tells this case apart by its text alone, and has hung up.
	if err == nil || !strings.Contains(err.Error(), "doesn't support STARTTLS") {
		return client, explain("greeting", err)
	}
	if peer, ok := conn.RemoteAddr().(*net.TCPAddr); s.URL.User() != "" && (!ok || !peer.IP.IsLoopback()) {
		return nil, fault.New(schemes.ErrTLS, "the server offers no STARTTLS, so the password was not sent; try smtps://")
	}
	if conn, err = s.connect(ctx); err != nil {
		return nil, err
	}
	return smtp.NewClient(conn), nil
}

func (s Server) login(ctx context.Context) (*smtp.Client, error) {
	client, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	client.CommandTimeout = s.timeout()
	if err := client.Noop(); err != nil || s.URL.User() == "" {
		return client, explain("greeting", err)
	}
	mechanism := sasl.NewPlainClient("", s.URL.User(), s.URL.Password())
	if !client.SupportsAuth(sasl.Plain) && client.SupportsAuth(sasl.Login) {
		mechanism = sasl.NewLoginClient(s.URL.User(), s.URL.Password())
	}
	return client, explain("login", client.Auth(mechanism))
}

func submit(client *smtp.Client, sender address, recipients []address, content []byte) error {
	if err := client.Mail(sender.spec(), &smtp.MailOptions{Size: int64(len(content))}); err != nil {
		return explain("sender", err)
	}
	var refused []string
	var code int
	for _, recipient := range recipients {
		err := client.Rcpt(recipient.spec(), nil)
		if reply, ok := errors.AsType[*smtp.SMTPError](err); ok {
			refused, code = append(refused, fmt.Sprintf("%s (%d %s)", recipient.spec(), reply.Code, oneLine(reply.Message))), reply.Code
		} else if err != nil {
			return err
		}
	}
	if len(refused) > 0 {
		_ = client.Quit()
		return &schemes.StatusError{Code: code, Message: "nothing was sent, since the server refused " + strings.Join(refused, ", ")}
	}
	data, err := client.Data()
	if err != nil {
		return explain("message", err)
	}
	if _, err := data.Write(content); err != nil {
		return err
	}
	if err = data.Close(); err == nil {
		_ = client.Quit() // the message has been accepted
	} else if _, refusal := errors.AsType[*smtp.SMTPError](err); !refusal {
		return fmt.Errorf("%w: the message may have been sent, so check before you send it again: %w", schemes.ErrUnconfirmed, err)
	}
	return explain("message", err)
}

func explain(stage string, err error) error {
	reply, ok := errors.AsType[*smtp.SMTPError](err)
	if !ok {
		if fault.IsTLS(err) {
			return fault.Mark(schemes.ErrTLS, err)
		}
		return err
	}
	status := &schemes.StatusError{Code: reply.Code, Message: fmt.Sprintf("%s refused: %d %s", stage, reply.Code, oneLine(reply.Message))}
	if stage == "login" || reply.Code == 530 {
		status.Kind = fs.ErrPermission
	}
	return status
}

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
	"strings"
	"time"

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
	isSMTP := server.URL != nil && (server.URL.Scheme() == "smtp" || server.URL.Scheme() == "smtps") && server.URL.Host() != ""
	if !isSMTP {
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

	for _, name := range []string{ownAddress, sender.domain, "localhost"} {
		err = server.sendAs(ctx, name, sender, recipients, content)
		if !errors.Is(err, errBadName) {
			break
		}
	}
	if wasCancelled := ctx.Err() != nil && err != nil && !errors.Is(err, schemes.ErrUnconfirmed); wasCancelled {
		return ctx.Err()
	}
	return err
}

// sendAs greets the server under that name.
func (s Server) sendAs(ctx context.Context, name string, sender address, recipients []address, content []byte) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	client, err := s.login(ctx, name)
	if err != nil {
		return err
	}
	return submit(client.Client, sender, recipients, content)
}

func submit(client *smtp.Client, sender address, recipients []address, content []byte) error {
	if err := client.Mail(sender.spec(), &smtp.MailOptions{Size: int64(len(content))}); err != nil {
		return markIfBadName(err, explain("sender", err))
	}
	var refused []string
	var last *smtp.SMTPError
	for _, recipient := range recipients {
		err := client.Rcpt(recipient.spec(), nil)
		if reply, ok := errors.AsType[*smtp.SMTPError](err); ok {
			refused, last = append(refused, fmt.Sprintf("%s (%d %s)", recipient.spec(), reply.Code, oneLine(reply.Message))), reply
		} else if err != nil {
			return err
		}
	}
	if len(refused) > 0 {
		_ = client.Quit()
		return markIfBadName(last, &schemes.StatusError{Code: last.Code, Message: "nothing was sent, since the server refused " + strings.Join(refused, ", ")})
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

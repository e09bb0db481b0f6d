package mailto_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/fetch/fetch/internal/testkit/testcert"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/schemes/mailto"
	"github.com/fetch/fetch/uri"
)

// postOffice is a mail server that notes what it receives.
type postOffice struct {
	// mu guards log.
	mu  sync.Mutex
	log []string
}

func (p *postOffice) note(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = append(p.log, line)
}

func (p *postOffice) String() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.log, "\n")
}

type visit struct {
	*postOffice
	conn *smtp.Conn
}

func (visit) Reset()                   {}
func (visit) Logout() error            { return nil }
func (visit) AuthMechanisms() []string { return []string{sasl.Plain} }

func (v visit) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if _, secure := v.conn.TLSConnectionState(); secure {
			v.note("TLS")
		}
		v.note("AUTH " + user)
		if password != "secret" {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (v visit) Mail(from string, _ *smtp.MailOptions) error {
	v.note("MAIL " + from)
	return nil
}

func (v visit) Rcpt(to string, _ *smtp.RcptOptions) error {
	v.note("RCPT " + to)
	if strings.HasPrefix(to, "nobody") {
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	}
	return nil
}

func (v visit) Data(r io.Reader) error {
	content, err := io.ReadAll(r)
	v.note("DATA\n" + string(content))
	if strings.Contains(string(content), "hang up") {
		v.conn.Conn().Close()
	}
	return err
}

// farConn reaches loopback, but claims to be elsewhere.
type farConn struct{ net.Conn }

func (farConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestSend(t *testing.T) {
	for name, c := range map[string]struct {
		login, query          string
		noTLS, far, wary      bool
		err                   error
		said, received, never string
	}{
		"by STARTTLS, without Bcc": {query: "bcc=b@x.org", received: "TLS\nAUTH u\nMAIL me@x.org\nRCPT a@x.org\nRCPT b@x.org\nDATA", never: "Bcc"},
		"in the clear to loopback": {noTLS: true, received: "AUTH u\nMAIL", never: "TLS"},
		"in the clear elsewhere":   {noTLS: true, far: true, err: schemes.ErrTLS, said: "password was not sent", never: "AUTH"},
		"unknown certificate":      {wary: true, err: schemes.ErrTLS, never: "AUTH"},
		"wrong password":           {login: "u:wrong", err: fs.ErrPermission, never: "MAIL"},
		"refused recipients":       {query: "cc=nobody1@x.org,nobody2@x.org", said: "nobody1@x.org (550 no such user), nobody2@x.org", never: "DATA"},
		"no final reply":           {query: "body=hang%20up", err: schemes.ErrUnconfirmed, said: "may have been sent", received: "DATA", never: "Bcc"},
	} {
		t.Run(name, func(t *testing.T) {
			office := new(postOffice)
			server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) { return visit{office, conn}, nil }))
			server.AllowInsecureAuth = true
			if !c.noTLS {
				server.TLSConfig = testcert.Get().Server()
			}
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			go func() { _ = server.Serve(listener) }()
			defer server.Close()

			var to mailto.Server
			to.URL, _ = uri.Parse("smtp://" + cmp.Or(c.login, "u:secret") + "@" + listener.Addr().String())
			if !c.wary {
				to.TLS = testcert.Get().Client()
			}
			if c.far {
				to.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
					conn, err := new(net.Dialer).DialContext(ctx, network, address)
					return farConn{conn}, err
				}
			}
			m, _ := parse("mailto:a@x.org?" + c.query)
			m.From = "me@x.org"
			err = m.Send(t.Context(), to)
			if fails := c.err != nil || c.said != ""; fails != (err != nil) || fails && (!strings.Contains(err.Error(), c.said) || c.err != nil && !errors.Is(err, c.err)) {
				t.Errorf("got %v", err)
			}
			if log := office.String(); !strings.Contains(log, c.received) || strings.Contains(log, c.never) || strings.Count(log, "MAIL") > 1 {
				t.Errorf("the server received:\n%s", log)
			}
		})
	}
}

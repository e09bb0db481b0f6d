package ftp

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/jlaffaye/ftp"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/wire/secure"
	"github.com/fetch/fetch/schemes"
)

// pipelineTimeout is how long a server may take to answer a pipelined command before it is taken to have dropped
// it.
const pipelineTimeout = 3 * time.Second

// login connects and logs in. It may return a session along with an error, and the caller must then release that
// too.
func (p *pool) login(ctx context.Context, req *schemes.Request, a *account) (*session, error) {
	if !a.hasLoggedIn.Load() {
		select {
		case a.loginSlot <- struct{}{}:
			req.Alive()
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if a.hasLoggedIn.Load() {
			<-a.loginSlot
		} else {
			defer func() { <-a.loginSlot }()
		}
	}
	start := time.Now()
	socket, err := p.connect(ctx, req.URL, req.URL.Address())
	if err != nil {
		return nil, err
	}
	s := &session{pool: p, account: a, socket: socket, unusable: true}
	s.control = &control{Conn: socket, reader: bufio.NewReader(socket), logger: p.env.Logger, quirks: &a.quirks,
		password: req.Credential.Password, pipelineTimeout: min(pipelineTimeout, p.env.StallTimeout/2)}
	s.adapter = &adapter{Conn: socket, control: s.control}
	s.bind(ctx, req)
	s.control.reporter.replied = req.Replied
	if err = s.greet(); err == nil {
		err = s.authenticate(req.Credential)
	}
	status, isStatus := errors.AsType[*schemes.StatusError](err)
	isServerFull := isStatus && status.Code == 530 && a.hasLoggedIn.Load() // the password has worked before
	if isServerFull {
		return s, &schemes.TransientError{Err: status, Busy: true}
	}
	if err == nil {
		if !a.hasLoggedIn.Swap(true) {
			s.control.sendAndIgnore(restProbe)
		}
		s.unusable = false
		a.loginTime.Store(int64(time.Since(start)))
	}
	return s, err
}

// greet reads the greeting, and starts TLS where it is wanted: before the greeting for ftps, and after AUTH TLS
// otherwise.
func (s *session) greet() error {
	c, scheme := s.control, s.url.Scheme()
	if scheme == "ftps" {
		if err := s.secure(); err != nil {
			return err
		}
	}
	if err := s.adapter.fill(); err != nil { // the library reads it later
		return err
	}
	if c.last.code/100 != 2 {
		return c.refusal()
	}
	staysPlain := scheme == "ftp" && !s.pool.requireTLS
	if scheme == "ftps" || staysPlain {
		return nil
	}
	r, err := c.ask("AUTH TLS")
	if err != nil {
		return err
	}
	if r.code/100 != 2 {
		return fault.New(schemes.ErrTLS, "the server refused TLS: %v", c.refusal())
	}
	return s.secure()
}

// secure makes the TLS handshake on the control connection.
func (s *session) secure() error {
	settings := secure.Of(s.pool.env)
	s.tls = settings.Config(s.url.Host())
	// vsftpd and proftpd want each data connection to resume the control
	// connection's TLS session. That needs a cache for each session.
	s.tls.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	conn, err := settings.Handshake(s.ctx, s.socket, s.tls)
	// Whatever was buffered before the handshake is not to be trusted.
	s.control.Conn, s.control.reader = conn, bufio.NewReader(conn)
	if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return fault.New(schemes.ErrTLS, "the server does not start with TLS on this port; for AUTH TLS use ftpes://")
	}
	return err
}

// authenticate hands the connection to the library, and has it log in. The commands that the library will send are
// pipelined where that is safe.
func (s *session) authenticate(credential schemes.Credential) error {
	c := s.control
	user, password := cmp.Or(credential.User, "anonymous"), credential.Password
	anonymous := password == "" && (user == "anonymous" || user == "ftp")
	if anonymous {
		password = "anonymous@"
	}
	options := []ftp.DialOption{
		ftp.DialWithDialFunc(s.dial),
		ftp.DialWithDisabledEPSV(s.account.quirks.epsv.Load() == epsvDead),
		ftp.DialWithDisabledUTF8(true),
	}
	commands := []string{"USER " + user, "PASS " + password, "FEAT", "TYPE I"}
	if s.tls != nil {
		options = append(options, ftp.DialWithTLS(s.tls))
		commands = append(commands, "PBSZ 0", "PROT P")
	}
	// Without TLS, a real password waits for the reply to USER, which may demand TLS. And
	// checking one can take any time, so it cannot serve as the test of pipelining.
	mayPipelinePassword := s.tls != nil && s.account.quirks.pipelines.Load()
	if anonymous || mayPipelinePassword {
		c.sendAhead(commands...)
	}
	err := s.call(func() (err error) {
		if s.conn, err = ftp.Dial("", options...); err != nil {
			return err
		}
		return s.conn.Login(user, password)
	})
	wasSecuringData := c.command == "PBSZ 0" || c.command == "PROT P"
	switch {
	case isRefusal(err) && wasSecuringData:
		return fault.New(schemes.ErrTLS, "the server refused to encrypt transfers: %v", err)
	case err == nil && s.account.quirks.utf8.Load():
		c.sendAndIgnore("OPTS UTF8 ON") // servers that list UTF8 may still refuse this
	}
	return err
}

// dial is the library's dial function. Its first call is for the control
// connection, which is open already, and each later one is for a data connection.
func (s *session) dial(_, address string) (net.Conn, error) {
	if s.conn == nil {
		return s.adapter, nil
	}
	return s.dialData(address)
}

package sftp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/fetch/fetch/internal/base/fault"
	"github.com/fetch/fetch/internal/base/lazyregexp"
	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// These match an error's text, since package ssh has no types for such errors.
var (
	// saysLoginRefused matches the failure of the last login method, and a server's disconnect message about it.
	// Reasons 14 and 15 are "no more methods" and "illegal user name".
	saysLoginRefused = lazyregexp.New(`(?i)unable to authenticate|too many authentication|unexpected message type (51|60)|no common public key|agent: |` +
		`disconnect, reason 1[45]:|disconnect, .*(password|denied|auth\w* fail)`)
	// saysServerFull matches a disconnect message about too many connections.
	saysServerFull = lazyregexp.New(`(?i)disconnect, (reason 12:|.*(maximum|too many|limit))`)
)

// login connects to the server of u, through any jump hosts, and starts SFTP. It may outlive the call that
// asked for it, so it has a stall timer of its own.
func (p *pool) login(ctx context.Context, a account, u *uri.URL) (*connection, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := p.env.StallTimeout
	stall := time.AfterFunc(timeout, func() { cancel(fault.New(fault.ErrNetwork, "stalled: nothing arrived for %s", timeout)) })
	defer stall.Stop()
	c := &connection{pool: p, account: a}
	c.progress.reportTo(func() { stall.Reset(timeout) })
	if err := c.connect(ctx, u); err != nil {
		c.progress.reportTo(nil)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return c, nil
}

func (c *connection) connect(ctx context.Context, u *uri.URL) error {
	route, err := c.pool.route(ctx, u, c.account.credential.User)
	if err != nil {
		return err
	}
	if c.socket, err = c.pool.connectFirst(ctx, u, route[0]); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { c.socket.Close() })()
	if err := c.start(ctx, route); err != nil {
		c.socket.Close()
		return withStderr(err, c.socket)
	}
	return nil
}

// start logs in along a route, over the connection's socket, and starts SFTP on its last server.
func (c *connection) start(ctx context.Context, route []destination) error {
	conn, err := c.tunnel(ctx, route)
	if err != nil {
		return err
	}
	secure, err := c.authenticate(ctx, conn, route[len(route)-1], c.account.credential.Password)
	if err != nil {
		return err
	}
	err = c.startSFTP(secure)
	switch {
	case err == nil:
		return nil
	case strings.Contains(err.Error(), "subsystem request failed"):
		return &schemes.StatusError{Message: "the server offers no SFTP"}
	}
	return asBusy(err)
}

// authenticate checks the host key of the server on conn, and logs in.
func (c *connection) authenticate(ctx context.Context, conn net.Conn, d destination, password string) (*ssh.Client, error) {
	logger := c.pool.env.Logger
	host, err := newHostCheck(d, logger)
	if err != nil {
		return nil, err
	}
	transport, err := d.transport()
	if err != nil {
		return nil, err
	}
	algorithms, err := host.algorithms()
	if err != nil {
		return nil, err
	}
	keys, advice, err := c.pool.keys(ctx, d)
	if err != nil {
		return nil, err
	}
	if len(keys) == 0 && password == "" {
		advice = cmp.Or(advice, "there is neither a key nor a password to try")
	}
	auth := &authenticator{user: d.User(), password: password, methods: d.methods(), keys: keys, advice: advice}
	config := &ssh.ClientConfig{
		Config:            transport,
		User:              d.User(),
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return host.check(ctx, key) },
		HostKeyAlgorithms: algorithms,
		AuthCallback: func(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
			c.progress.report()
			if host.keyChanged {
				auth.password = ""
			}
			return auth.next(state)
		},
	}
	logger.DebugContext(ctx, "> SSH login as "+d.User()+" at "+d.address())
	secure, channels, requests, err := ssh.NewClientConn(conn, d.address(), config)
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, c.explainLogin(err, d, auth)
	}
	if auth.sent {
		c.pool.passwordWorked.Store(c.account, true)
	}
	c.progress.report()
	return ssh.NewClient(secure, channels, requests), nil
}

// explainLogin converts a failed SSH handshake into an error of the right kind, with advice for the user.
func (c *connection) explainLogin(err error, d destination, auth *authenticator) error {
	if refusal, ok := errors.AsType[*schemes.StatusError](err); ok {
		return refusal
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return d.explainMismatch(mismatch)
	}
	advice := cmp.Or(auth.advice, "check the user, and the key or password")
	endedAtPassword := auth.sent && !saysServerFull().MatchString(err.Error())
	switch {
	case auth.hasKeysLeft() && saysLoginRefused().MatchString(err.Error()):
		advice = cmp.Or(auth.advice, "it stopped before every key was tried, so name the right one with IdentityFile in the SSH config")
	case saysLoginRefused().MatchString(err.Error()):
	case endedAtPassword && c.hungUpAtPasswordAgain():
		advice = "it hung up twice at the password"
	default:
		return asBusy(err)
	}
	return &schemes.StatusError{Kind: schemes.ErrLogin, Message: "the server refused the login as " + d.User() + "; " + advice}
}

// hungUpAtPasswordAgain records that the server hung up on a password that has never worked, and reports whether
// it had done so before. That is how some servers refuse one.
func (c *connection) hungUpAtPasswordAgain() bool {
	worked, isKnown := c.pool.passwordWorked.LoadOrStore(c.account, false)
	return isKnown && !worked.(bool)
}

// asBusy marks a failure as that of a busy server, to be retried. sshd drops connections while too many are
// logging in.
func asBusy(err error) error {
	return &schemes.TransientError{Err: errors.New(err.Error()), Busy: true}
}

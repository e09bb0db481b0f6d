package sftp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/fetch/fetch/schemes"
	"github.com/fetch/fetch/uri"
)

// maxHops ends a config in which a jump host is reached by way of itself.
const maxHops = 16

// route returns the servers on the way to the URL's, which is the last. As in
// ssh, only the first of a list of jump hosts may have a proxy of its own.
func (p *pool) route(ctx context.Context, u *uri.URL, user string) ([]destination, error) {
	if p.env.NoAmbientSettings && user == "" {
		return nil, fmt.Errorf("%w: name the user, as in sftp://USER@HOST/; a call's own handler does not take that of the process", fs.ErrInvalid)
	}
	goal, err := p.destination(ctx, endpoint{alias: u.Host(), port: u.StdURL().Port(), user: user})
	if err != nil {
		return nil, err
	}
	goal.hostKeys = p.given.host
	route := []destination{goal}
	for {
		hops, err := p.jumpHosts(ctx, route[0])
		if err != nil || len(hops) == 0 {
			return route, err
		}
		route = slices.Concat(hops, route)
		if len(route) > maxHops {
			return nil, fmt.Errorf("%w: the SSH config: ProxyJump goes round in a loop, or has over %d hosts", fs.ErrInvalid, maxHops)
		}
	}
}

// jumpHosts returns the hosts in d's ProxyJump, in order.
func (p *pool) jumpHosts(ctx context.Context, d destination) ([]destination, error) {
	list, _ := d.Proxy()
	list, err := d.ExpandCommand(list)
	if err != nil || list == "" {
		return nil, configError(err)
	}
	var hops []destination
	for text := range strings.SplitSeq(list, ",") {
		text = strings.ReplaceAll(text, `\`, "%5C") // as in DOMAIN\user
		u, err := url.Parse("ssh://" + strings.TrimPrefix(strings.TrimSpace(text), "ssh://"))
		if err != nil || u.Hostname() == "" {
			return nil, fmt.Errorf("%w: the SSH config: ProxyJump takes a list of [user@]host[:port]", fs.ErrInvalid)
		}
		hop, err := p.destination(ctx, endpoint{alias: u.Hostname(), port: u.Port(), user: u.User.Username()})
		if err != nil {
			return nil, err
		}
		hops = append(hops, hop)
	}
	return hops, nil
}

// connectFirst connects to the first server of a route, directly or through its ProxyCommand.
func (p *pool) connectFirst(ctx context.Context, u *uri.URL, d destination) (net.Conn, error) {
	_, command := d.Proxy()
	if command == "" {
		return p.env.Connect(ctx, u, d.address())
	}
	if d.Is("ProxyUseFdpass", "yes") {
		return nil, configError(errors.New(d.Origin("ProxyUseFdpass") + ": ProxyUseFdpass is not supported"))
	}
	command, err := d.ExpandCommand(command)
	if err != nil {
		return nil, configError(err)
	}
	p.env.Logger.DebugContext(ctx, "> ProxyCommand for "+d.address()) // its text may hold a secret
	return startCommand(context.WithoutCancel(ctx), command)
}

// tunnel returns a connection to the last server of a route. It logs in at each jump host, starting on the
// connection's socket.
func (c *connection) tunnel(ctx context.Context, route []destination) (net.Conn, error) {
	var conn net.Conn = &watchedSocket{Conn: c.socket, progress: &c.progress}
	for i, hop := range route[:len(route)-1] {
		channel, err := c.jump(ctx, conn, hop, route[i+1].address())
		if err != nil {
			return nil, fmt.Errorf("the jump host %s: %w", hop.Alias(), err)
		}
		conn = tunnel{channel, c.socket}
	}
	return conn, nil
}

// jump logs in at hop, by keys alone, and has it connect to address.
func (c *connection) jump(ctx context.Context, conn net.Conn, hop destination, address string) (net.Conn, error) {
	client, err := c.authenticate(ctx, conn, hop, "")
	if err != nil {
		return nil, err
	}
	channel, err := client.Dial("tcp", address)
	if err == nil {
		return channel, nil
	}
	message := fmt.Sprintf("no connection to %s: %v", address, err)
	if refusal, ok := errors.AsType[*ssh.OpenChannelError](err); ok && refusal.Reason == ssh.Prohibited {
		return nil, &schemes.StatusError{Kind: fs.ErrPermission, Message: message}
	}
	return nil, &schemes.TransientError{Err: errors.New(message)}
}

// tunnel is a connection through jump hosts.
type tunnel struct {
	net.Conn
	socket net.Conn
}

// Close ends every hop at once. Closing the channel would wait for the peer.
func (t tunnel) Close() error { return t.socket.Close() }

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
func (c Config) route(req *schemes.Request) ([]destination, error) {
	goal, err := c.destination(endpointOf(req))
	if err != nil {
		return nil, err
	}
	route := []destination{goal}
	for route[0].proxyJump != "" {
		hops, err := c.jumpHosts(route[0])
		if err != nil {
			return nil, err
		}
		route = slices.Concat(hops, route)
		if len(route) > maxHops {
			return nil, fmt.Errorf("%w: the SSH config: ProxyJump goes round in a loop, or has over %d hosts", fs.ErrInvalid, maxHops)
		}
	}
	return route, nil
}

func (c Config) jumpHosts(d destination) ([]destination, error) {
	list, err := d.expand(d.proxyJump)
	if err != nil {
		return nil, err
	}
	var hops []destination
	for text := range strings.SplitSeq(list, ",") {
		u, err := url.Parse("ssh://" + strings.TrimPrefix(strings.TrimSpace(text), "ssh://"))
		if err != nil || u.Hostname() == "" {
			return nil, fmt.Errorf("%w: the SSH config: ProxyJump takes a list of [user@]host[:port]", fs.ErrInvalid)
		}
		hop, err := c.destination(endpoint{alias: strings.ToLower(u.Hostname()), port: u.Port(), user: u.User.Username()})
		if err != nil {
			return nil, err
		}
		hops = append(hops, hop)
	}
	return hops, nil
}

// connect returns a connection to the last server of a route.
func (p *pool) connect(ctx context.Context, u *uri.URL, route []destination) (net.Conn, error) {
	carrier, err := p.connectFirst(ctx, u, route[0])
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { carrier.Close() })()
	conn := carrier
	for i, hop := range route[:len(route)-1] {
		channel, err := p.jump(ctx, conn, hop, route[i+1].address())
		if err != nil {
			carrier.Close()
			return nil, fmt.Errorf("the jump host %s: %w", hop.alias, withComplaint(err, conn))
		}
		conn = tunnel{channel, carrier}
	}
	return conn, nil
}

func (p *pool) connectFirst(ctx context.Context, u *uri.URL, d destination) (net.Conn, error) {
	if d.proxyCommand == "" {
		return p.env.Connect(ctx, u, d.address())
	}
	command, err := d.expand(d.proxyCommand)
	if err != nil {
		return nil, err
	}
	p.env.Logger.Debug("> ProxyCommand for " + d.address()) // its text may hold a secret
	return startCommand(command)
}

// jump logs in at hop, by keys alone, and has it connect to address.
func (p *pool) jump(ctx context.Context, conn net.Conn, hop destination, address string) (net.Conn, error) {
	client, err := p.authenticate(ctx, conn, hop, "")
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

// tunnel is a connection by way of jump hosts.
type tunnel struct {
	net.Conn
	carrier net.Conn
}

// Close ends every hop at once. Closing the channel would wait for the peer.
func (t tunnel) Close() error { return t.carrier.Close() }

package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/pkg/sftp"
	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/fetch/fetch/schemes"
)

func (p *pool) login(ctx context.Context, req *schemes.Request) (*session, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	route, err := p.config.route(req)
	if err != nil {
		return nil, err
	}
	conn, err := p.connect(ctx, req.URL, route)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	s := &session{pool: p, account: account{req.URL.Origin(), req.Credential}, socket: &meteredConn{Conn: conn}}
	secure, err := p.authenticate(ctx, s.socket, route[len(route)-1], req.Credential.Password)
	if err == nil {
		s.client, err = startSFTP(secure)
	}
	if err != nil {
		conn.Close()
		return nil, withComplaint(err, conn)
	}
	return s, nil
}

// authenticate checks the host key of the server on conn, and logs in.
func (p *pool) authenticate(ctx context.Context, conn net.Conn, d destination, password string) (*ssh.Client, error) {
	check, algorithms, err := d.hostKeyCheck()
	if err != nil {
		return nil, err
	}
	config := &ssh.ClientConfig{User: d.user, HostKeyCallback: check, HostKeyAlgorithms: algorithms}
	if password != "" {
		// The password goes first, since refused keys use up the server's tries.
		config.Auth = []ssh.AuthMethod{ssh.Password(password), ssh.KeyboardInteractive(answerWith(password))}
	}
	keys, advice := p.config.keys(ctx, d.keyFiles)
	config.Auth = append(config.Auth, ssh.PublicKeys(keys...))
	p.env.Logger.Debug("> SSH login as " + d.user + " at " + d.address())
	secure, channels, requests, err := ssh.NewClientConn(conn, d.address(), config)
	if err != nil {
		return nil, explainLogin(err, d.user, advice)
	}
	return ssh.NewClient(secure, channels, requests), nil
}

func startSFTP(secure *ssh.Client) (*sftp.Client, error) {
	client, err := sftp.NewClient(secure, sftp.MaxPacketUnchecked(chunkSize))
	if err != nil {
		return nil, explainLogin(err, secure.User(), "")
	}
	return client, nil
}

// explainLogin goes by the text, as package ssh has no types for these errors.
func explainLogin(err error, user, advice string) error {
	refusal, isRefusal := errors.AsType[*schemes.StatusError](err)
	switch text := err.Error(); {
	case isRefusal:
		return refusal
	case strings.Contains(text, "unable to authenticate"), strings.Contains(text, "authentication failures"):
		return &schemes.StatusError{Kind: fs.ErrPermission, Message: "the server refused the login as " + user + "; " + cmp.Or(advice, "check the user, and the key or password")}
	case strings.Contains(text, "no common algorithm"):
		return &schemes.StatusError{Kind: schemes.ErrTLS, Message: text}
	case strings.Contains(text, "subsystem request failed"):
		return &schemes.StatusError{Message: "the server offers no SFTP"}
	}
	// sshd drops connections while too many are logging in.
	return &schemes.TransientError{Err: errors.New(err.Error()), Busy: true}
}

func answerWith(password string) ssh.KeyboardInteractiveChallenge {
	return func(_, _ string, questions []string, _ []bool) ([]string, error) {
		return slices.Repeat([]string{password}, len(questions)), nil
	}
}

// keys returns the keys to offer, and advice about any that could not be used.
// The agent's keys work until ctx ends.
func (c Config) keys(ctx context.Context, files []string) (keys []ssh.Signer, advice string) {
	for i, file := range files {
		content, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) && i >= len(c.KeyFiles) {
			continue
		}
		var key ssh.Signer
		if err == nil {
			key, err = ssh.ParsePrivateKey(content)
		}
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
			advice = file + " has a passphrase, so add it to the agent with ssh-add"
		} else if err != nil {
			advice = fmt.Sprintf("%s is no usable key: %v", file, err)
		} else {
			keys = append(keys, key)
		}
	}
	if socket := os.Getenv("SSH_AUTH_SOCK"); socket != "" && !c.NoAgent {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", socket); err == nil {
			context.AfterFunc(ctx, func() { conn.Close() })
			held, _ := agent.NewClient(conn).Signers() // a broken agent is as good as none
			keys = append(keys, held...)
		}
	}
	return keys, advice
}

// hostKeyCheck also returns the kinds of key on record, so that the server is
// not asked for another kind.
func (d destination) hostKeyCheck() (ssh.HostKeyCallback, []string, error) {
	files := slices.DeleteFunc(slices.Clone(d.knownHosts), func(file string) bool {
		_, err := os.Stat(file)
		return err != nil
	})
	known, err := knownhosts.NewDB(files...)
	if err != nil {
		return nil, nil, &schemes.StatusError{Kind: schemes.ErrTLS, Message: err.Error()}
	}
	return func(address string, _ net.Addr, key ssh.PublicKey) error {
		// Through a proxy the peer's address says nothing, and the name decides anyway.
		err := known.HostKeyCallback()(address, &net.TCPAddr{IP: net.IPv4zero}, key)
		refusal := &schemes.StatusError{Kind: schemes.ErrTLS}
		switch fingerprint := ssh.FingerprintSHA256(key); {
		case err == nil:
			return nil
		case knownhosts.IsHostUnknown(err):
			refusal.Message = fmt.Sprintf("the host key %s is not in %s; check it and add it by connecting once with: ssh -p %s %s", fingerprint, d.knownHosts[0], d.port, d.alias)
		case knownhosts.IsHostKeyChanged(err):
			refusal.Message = fmt.Sprintf("the host key has changed to %s, which may be an attack; if the change is expected, run: ssh-keygen -R '%s'", fingerprint, knownhosts.Normalize(address))
		default:
			refusal.Message = err.Error()
		}
		return refusal
	}, known.HostKeyAlgorithms(d.address()), nil
}

package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// hostCheck verifies the host key of one server.
type hostCheck struct {
	destination
	logger *slog.Logger
	// host is the server's name in a certificate, and name in known_hosts.
	host, name       string
	userFiles, files []string
	// own is what known_hosts says of name. portless is what it says of the host alone, which holds for any port.
	own, portless   record
	revocationLists []string
	// accepted is the key that passed at login. It need not be verified again when the session's keys are renewed.
	accepted ssh.PublicKey
	// keyChanged says that the config allowed a changed key, so no password may be sent.
	keyChanged bool
}

func newHostCheck(d destination, logger *slog.Logger) (*hostCheck, error) {
	alias := strings.ToLower(d.Value("HostKeyAlias"))
	c := &hostCheck{destination: d, logger: logger, host: cmp.Or(alias, d.HostName())}
	if len(d.hostKeys) > 0 {
		c.own.keys = d.hostKeys
		return c, nil
	}
	c.name = c.host
	if alias == "" && d.Port() != defaultPort {
		c.name = "[" + c.host + "]:" + d.Port()
	}
	userFiles, userErr := d.pathsOr(d.Words("UserKnownHostsFile"), d.dir, "known_hosts", "known_hosts2")
	systemFiles, systemErr := d.pathsOr(d.Words("GlobalKnownHostsFile"), systemDir(), "ssh_known_hosts", "ssh_known_hosts2")
	c.userFiles, c.files = userFiles, slices.Concat(userFiles, readable(systemFiles...))
	lists, listsErr := d.paths(d.Words("RevokedHostKeys"))
	c.revocationLists = lists
	err := cmp.Or(userErr, systemErr, listsErr)
	if err != nil {
		return nil, err
	}
	c.own, err = readRecord(c.files, c.name)
	if err == nil && c.name != c.host {
		c.portless, err = readRecord(c.files, c.host)
	}
	return c, err
}

// checkRevocation fails if a key is revoked. For a certificate, it also checks the key within and the authority.
func (c *hostCheck) checkRevocation(ctx context.Context, key ssh.PublicKey) error {
	keys := keySet{key}
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.Key
		keys = append(keys, key, certificate.SignatureKey)
	}
	revoked := slices.ContainsFunc(keys, slices.Concat(c.own.revoked, c.portless.revoked).has)
	for _, list := range c.revocationLists {
		listed, err := revokes(ctx, list, keys)
		if err != nil {
			return untrusted("RevokedHostKeys: %v", err)
		}
		revoked = revoked || listed
	}
	if revoked {
		return untrusted("the host key %s, or its authority, is revoked", ssh.FingerprintSHA256(key))
	}
	return nil
}

// record returns the keys and certificate authorities that are trusted for the server.
func (c *hostCheck) record() record {
	if len(c.own.keys) > 0 {
		return c.own
	}
	return record{keys: c.portless.keys, authorities: slices.Concat(c.own.authorities, c.portless.authorities)}
}

// algorithms returns the host key algorithms to offer. Those that known_hosts can verify come first.
func (c *hostCheck) algorithms() ([]string, error) {
	allowed, err := c.offer(hostKeys)
	known := c.record()
	rank := func(algorithm string) int {
		isCertificate := strings.Contains(algorithm, "-cert-")
		onRecord := slices.ContainsFunc(known.keys, func(key ssh.PublicKey) bool {
			return slices.Contains(signatures(key.Type()), algorithm)
		})
		switch {
		case isCertificate && len(known.authorities) > 0:
			return 0
		case onRecord:
			return 1
		case !isCertificate:
			return 2
		}
		return 3
	}
	slices.SortStableFunc(allowed, func(a, b string) int { return rank(a) - rank(b) })
	return allowed, err
}

// check is the host key callback. It runs at the login, and each time that the session's keys are renewed.
func (c *hostCheck) check(ctx context.Context, key ssh.PublicKey) error {
	if c.accepted != nil && sameKey(c.accepted, key) {
		return nil
	}
	if c.accepted != nil {
		return untrusted("the host key changed during the session")
	}
	err := c.checkRevocation(ctx, key)
	if err == nil {
		err = c.verify(ctx, key)
	}
	if err == nil {
		c.accepted = key
	}
	return err
}

// verify checks a key or a certificate against known_hosts.
func (c *hostCheck) verify(ctx context.Context, key ssh.PublicKey) error {
	known := c.record()
	certificate, isCertified := key.(*ssh.Certificate)
	if isCertified {
		key = certificate.Key
	}
	if len(c.hostKeys) > 0 && !c.hostKeys.has(key) {
		return untrusted("the host key %s is not the one that was given, which may be an attack", ssh.FingerprintSHA256(key))
	}
	isExempt := c.Is("NoHostAuthenticationForLocalhost", "yes") && isLoopback(c.HostName())
	if known.keys.has(key) || isExempt {
		return nil
	}
	if isCertified && known.authorities.has(certificate.SignatureKey) {
		err := checkCertificate(certificate, c.host)
		if err != nil {
			return untrusted("the host's certificate is not valid: %v", err)
		}
		return nil
	}
	if len(c.own.keys) > 0 {
		return c.handleChangedKey(ctx, key)
	}
	return c.handleNewKey(ctx, key)
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// handleChangedKey refuses a key that differs from the recorded one, unless StrictHostKeyChecking is off.
func (c *hostCheck) handleChangedKey(ctx context.Context, key ssh.PublicKey) error {
	fact := fmt.Sprintf("the host key has changed to %s, which may be an attack", ssh.FingerprintSHA256(key))
	if !c.Is("StrictHostKeyChecking", "no", "off") {
		return untrusted("%s; if the change is expected, run: ssh-keygen -R '%s'", fact, c.name)
	}
	c.keyChanged = true
	c.logger.WarnContext(ctx, c.name+": "+fact+"; StrictHostKeyChecking is off, so the login goes on, by keys alone")
	return nil
}

// knownHostsMu keeps connections that start together from each adding the same key.
var knownHostsMu sync.Mutex

// handleNewKey refuses the key of an unknown server or, if StrictHostKeyChecking allows, accepts and records it.
func (c *hostCheck) handleNewKey(ctx context.Context, key ssh.PublicKey) error {
	fingerprint := ssh.FingerprintSHA256(key)
	file := cmp.Or(cmp.Or(c.userFiles...), "known_hosts")
	if !c.Is("StrictHostKeyChecking", "no", "off", "accept-new") {
		return untrusted("the host key %s is not in %s; check it and add it by connecting once with: ssh -p %s %s", fingerprint, file, c.Port(), c.Alias())
	}
	knownHostsMu.Lock()
	defer knownHostsMu.Unlock()
	now, err := readRecord(c.files, c.name)
	switch {
	case err != nil, now.keys.has(key):
		return err
	case len(now.keys) > 0:
		return c.handleChangedKey(ctx, key)
	}
	c.logger.WarnContext(ctx, fmt.Sprintf("%s: the new host key %s is accepted unchecked, as StrictHostKeyChecking allows", c.name, fingerprint))
	if err := c.saveKey(key); err != nil {
		c.logger.WarnContext(ctx, "the host key could not be recorded: "+err.Error())
	}
	return nil
}

// saveKey adds a key to the user's known_hosts.
func (c *hostCheck) saveKey(key ssh.PublicKey) error {
	name := c.name
	switch {
	case len(c.userFiles) == 0:
		return nil
	case c.Is("HashKnownHosts", "yes"), strings.ContainsAny(name, "*?,!"): // an untrusted URL's host must not become a pattern
		name = knownhosts.HashHostname(name)
	}
	return appendKey(c.userFiles[0], name, key)
}

// readable returns the files that this user can read. Like ssh, fetch ignores the system's other files.
func readable(files ...string) []string {
	return slices.DeleteFunc(files, func(file string) bool {
		_, err := os.ReadFile(file)
		return err != nil
	})
}

// checkCertificate verifies a host certificate whose authority is trusted. [ssh.CertChecker] is not used, since it
// refuses two kinds that ssh accepts: one with wildcards, and one for every host.
func checkCertificate(c *ssh.Certificate, host string) error {
	switch now := uint64(time.Now().Unix()); {
	case c.SignatureKey.Verify(signedPart(c), c.Signature) != nil:
		return errors.New("its signature is wrong")
	case c.CertType != ssh.HostCert:
		return errors.New("it is a user's")
	case len(c.CriticalOptions) > 0:
		return errors.New("it has a critical option that is unknown")
	case len(c.ValidPrincipals) > 0 && !matchesHost(c.ValidPrincipals, host):
		return fmt.Errorf("it is not for %s", host)
	case now < c.ValidAfter:
		return errors.New("its time has not begun")
	case now >= c.ValidBefore:
		return errors.New("it has expired")
	}
	return nil
}

// signedPart returns the bytes that a certificate's signature covers: all that precedes the signature and its
// length.
func signedPart(c *ssh.Certificate) []byte {
	unsigned := *c
	unsigned.Signature = nil
	encoded := unsigned.Marshal()
	const lengthSize = 4
	return encoded[:len(encoded)-lengthSize]
}

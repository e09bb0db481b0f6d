package sftp

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/crypto/ssh"
)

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
	return encoded[:len(encoded)-lengthSize]
}

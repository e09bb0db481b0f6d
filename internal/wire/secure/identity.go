package secure

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
)

// Identity returns a text that identifies config's client certificates, or "" if it has
// none. Those from a callback are unknown, so the text is then a new one each time.
func Identity(config *tls.Config) string {
	if config.GetClientCertificate != nil {
		return rand.Text()
	}
	var text []byte
	for _, chain := range config.Certificates {
		if len(chain.Certificate) > 0 {
			text = fmt.Appendf(text, "%x", sha256.Sum256(chain.Certificate[0]))
		}
	}
	return string(text)
}

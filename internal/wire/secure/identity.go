package secure

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
)

// Identity returns a text that tells config's client certificates from any others, or nothing if
// it has none. Those that a callback gives are unknown, so the text is then a new one each time.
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

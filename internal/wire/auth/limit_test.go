package auth

import (
	"strings"
	"testing"
)

func TestAChallengeIsRememberedInBoundedMemory(t *testing.T) {
	long := strings.Repeat("x", maxParam+1)
	if bestDigest(parseChallenges([]string{`Digest realm="r", nonce="` + long + `"`})) != nil {
		t.Error("an overlong nonce was taken")
	}
	d := bestDigest(parseChallenges([]string{`Digest realm="r", nonce="n", domain="` + long + `"`}))
	if d == nil || len(d.params) != 2 {
		t.Errorf("got %v; want the realm and the nonce alone", d)
	}
}

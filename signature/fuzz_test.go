package signature

import (
	"strings"
	"testing"
)

func FuzzNothingIsSignedByChance(f *testing.F) {
	f.Add("ann namespaces=\"file\" ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOMqqnkVzrm0SdG6UOoqKLsabgH5C9okWi0dh2l9GKJl", "-----BEGIN SSH SIGNATURE-----\nU1NIU0lH\n-----END SSH SIGNATURE-----")
	f.Add("-----BEGIN PGP PUBLIC KEY BLOCK-----\n\nmDM=\n-----END PGP PUBLIC KEY BLOCK-----", "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\na\n-----BEGIN PGP SIGNATURE-----\n")
	f.Add("untrusted comment: k\nRWQ"+strings.Repeat("A", 52)+"B", "untrusted comment: s\nRUQ\ntrusted comment: t\n")
	f.Fuzz(func(t *testing.T, key, signature string) {
		var keys Keys
		_ = keys.Add(strings.NewReader(key))
		_, err := keys.ReadSums(strings.NewReader(signature), nil)
		if err == nil || keys.Verify(strings.NewReader("content"), []byte(signature)) == nil {
			t.Error("it verifies")
		}
	})
}

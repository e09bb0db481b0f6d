package auth

import (
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/fetch/fetch/internal/base/quoted"
	"github.com/fetch/fetch/schemes"
)

var algorithms = map[string]func() hash.Hash{"MD5": md5.New, "SHA-256": sha256.New, "SHA-512-256": sha512.New512_256}

// digest is a Digest challenge (RFC 7616) that can be answered. It is safe for concurrent use.
type digest struct {
	params  map[string]string
	newHash func() hash.Hash
	// session says that the algorithm is a "-sess" one.
	session bool
	// protection is the qop to answer with. RFC 2069 has none.
	protection string
	uses       atomic.Uint32
}

// maxParam bounds each parameter that is kept of a challenge. Real ones have under 200 bytes.
const maxParam = 2 << 10

// newDigest returns nil if the challenge asks for what is not supported. It copies
// what it needs, since a remembered challenge must not keep the reply's header in memory.
func newDigest(c challenge) *digest {
	name, session := strings.CutSuffix(strings.ToUpper(cmp.Or(c.params["algorithm"], "MD5")), "-SESS")
	d := &digest{params: map[string]string{}, newHash: algorithms[name], session: session}
	for _, param := range []string{"realm", "nonce", "opaque", "algorithm", "userhash", "stale"} {
		value, given := c.params[param]
		if len(value) > maxParam {
			return nil
		}
		if given {
			d.params[param] = strings.Clone(value)
		}
	}
	offered := strings.Fields(strings.ToLower(strings.ReplaceAll(c.params["qop"], ",", " ")))
	switch {
	case d.newHash == nil:
		return nil
	case slices.Contains(offered, "auth"):
		d.protection = "auth"
	case slices.Contains(offered, "auth-int"):
		d.protection = "auth-int"
	case len(offered) > 0:
		return nil
	}
	return d
}

func (d *digest) isStale() bool { return strings.EqualFold(d.params["stale"], "true") }

// answer returns the field for one request, and whether that is the first with this nonce.
func (d *digest) answer(login schemes.Credential, method, target string) (field string, first bool) {
	count := d.uses.Add(1)
	return d.field(login, method, target, count, rand.Text()), count == 1
}

func (d *digest) field(login schemes.Credential, method, target string, count uint32, ownNonce string) string {
	realm, nonce := d.params["realm"], d.params["nonce"]
	secret := d.sum(login.User, realm, login.Password)
	if d.session {
		secret = d.sum(secret, nonce, ownNonce)
	}
	request := d.sum(method, target)
	if d.protection == "auth-int" {
		request = d.sum(method, target, d.sum()) // right for all but an upload, which is then refused
	}

	params := []string{"username=" + quoted.String(login.User)}
	if strings.EqualFold(d.params["userhash"], "true") {
		params = []string{"username=" + quoted.String(d.sum(login.User, realm)), "userhash=true"}
	}
	params = append(params, "realm="+quoted.String(realm), "nonce="+quoted.String(nonce), "uri="+quoted.String(target))
	response := d.sum(secret, nonce, request)
	if d.protection != "" {
		number := fmt.Sprintf("%08x", count)
		response = d.sum(secret, nonce, number, ownNonce, d.protection, request)
		params = append(params, "cnonce="+quoted.String(ownNonce), "nc="+number, "qop="+d.protection)
	}
	params = append(params, "response="+quoted.String(response))
	if opaque, ok := d.params["opaque"]; ok {
		params = append(params, "opaque="+quoted.String(opaque))
	}
	if algorithm := d.params["algorithm"]; algorithm != "" {
		params = append(params, "algorithm="+algorithm)
	}
	return "Digest " + strings.Join(params, ", ")
}

func (d *digest) sum(parts ...string) string {
	h := d.newHash()
	_, _ = io.WriteString(h, strings.Join(parts, ":")) // a hash never fails
	return hex.EncodeToString(h.Sum(nil))
}
